"""A user's own Agent Framework agent as a backend: each NAME=module:object in INSPAN_AGENTS is one."""

import asyncio
import json
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any, ClassVar

import agent_framework as af

from inspan_core.errors import InputError
from inspan_worker.backends.microsoft.chat_connection import users_own
from inspan_worker.backends.microsoft.translate import (
    contents_of,
    failures_classified,
    final_answer,
    tool_result,
    usage_of,
)
from inspan_worker.backends.protocol import Event, Setup, Text, Usage
from inspan_worker.backends.tools.workspace_tools import tool_call


class Served:
    """The agent keeps its own model and tools, and runs in the worker's process: outside the guard."""

    target: ClassVar[str]

    def __init__(self, setup: Setup, saved: bytes | None) -> None:
        if setup.model:
            raise InputError(f"The agent {self.target} chooses its own model. Leave the model out.")
        self.setup = setup
        self.agent: Any = None
        self.session = af.AgentSession.from_dict(json.loads(saved)) if saved else None

    async def send(self, prompt: str) -> AsyncIterator[Event]:
        self.agent = self.agent or await asyncio.to_thread(users_own, self.target, "run")
        messages = [af.Message("user", [prompt])]
        if self.setup.instructions and not self.session:
            messages.insert(0, af.Message("system", [self.setup.instructions]))
        self.session = self.session or self.agent.create_session()
        model = getattr(getattr(self.agent, "client", None), "model", None)
        usages: list[af.AgentResponseUpdate] = []
        counted = Usage()
        with failures_classified():
            stream = self.agent.run(
                messages, stream=True, session=self.session, function_invocation_kwargs={"guard": self.setup.guard}
            )
            async for update in stream:
                if update.text:
                    yield Text(update.text)
                if stated := [content for content in update.contents if content.type == "usage"]:
                    usages.append(af.AgentResponseUpdate(contents=stated))
                    total = usage_of(af.AgentResponse.from_updates(usages), model)
                    yield _since(counted, total)
                    counted = total
            response = await stream.get_final_response()
        for content in contents_of(response):
            if content.type == "function_call":
                yield tool_call(content.call_id or "", content.name or "", content.arguments)
            elif content.type == "function_result":
                yield tool_result(content)
        if not usages:
            yield usage_of(response, model)
        yield final_answer(response)

    async def export(self) -> bytes | None:
        return json.dumps(self.session.to_dict()).encode() if self.session else None

    async def close(self) -> None:
        pass


def _since(counted: Usage, total: Usage) -> Usage:
    """The framework streams the running total of a turn."""
    tokens = {name: getattr(total, name) - count for name, count in vars(counted).items() if name.endswith("_tokens")}
    return replace(total, **tokens)
