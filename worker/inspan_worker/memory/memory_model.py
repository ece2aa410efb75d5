"""The model that reads and answers: EVAL_MODEL on litellm, or failing that the agent's own backend."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from inspan_worker import backends, prompts
from inspan_worker.backends.protocol import AgentTool, Done, Setup, Usage
from inspan_worker.backends.route import DEFAULT_MODELS
from inspan_worker.conversation.conversation import Conversation
from inspan_worker.conversation.structured import fields_for

DEFAULT_KEY = "ANTHROPIC_API_KEY"
MOST_TOOL_TURNS = 8

Shape = TypeVar("Shape", bound=BaseModel)
prompt = partial(prompts.fill, Path(__file__).parent / "prompts")


@dataclass(frozen=True)
class MemoryModel:
    backend: str
    setup: Callable[[], Setup]
    """Called in a thread. Its guard, logins and retries are used, and none of its tools, hooks or instructions."""
    permit: Callable[[], object] = lambda: None
    """Called in a thread before each exchange, which it can refuse by raising."""
    charge: Callable[[Usage], object] = lambda usage: None
    prefers_eval_model: bool = True

    async def structured(self, instructions: str, message: str, shape: type[Shape]) -> Shape:
        parsed: Shape = (await self._exchange(instructions, message, **fields_for(shape))).structured
        return parsed

    async def text(self, instructions: str, message: str, tools: Sequence[AgentTool] = ()) -> Done:
        return await self._exchange(instructions, message, tools=tools, max_turns=MOST_TOOL_TURNS if tools else None)

    async def _exchange(self, instructions: str, message: str, **changes: Any) -> Done:
        backend, setup = await asyncio.to_thread(self._prepare)
        async with Conversation(backend, replace(setup, instructions=instructions, **changes)) as conversation:
            return await conversation.run(message, lambda event: isinstance(event, Usage) and self.charge(event))

    def _prepare(self) -> tuple[str, Setup]:
        self.permit()
        backend, own = self.backend, self.setup()
        environ, model, options = own.environ, own.model, own.options
        shared = environ.get("EVAL_MODEL", "").strip() or (environ.get(DEFAULT_KEY) and DEFAULT_MODELS[DEFAULT_KEY])
        if shared and self.prefers_eval_model:
            backend, model = backends.EVAL_BACKEND, shared
            options = options.model_copy(update={"provider_options": {}, "script": None})
        backends.check(backend, environ, agent_binary=own.agent_binary, model=model)
        options = options.model_copy(update=_bare_options(backend))
        return backend, Setup(own.guard, environ, own.agent_binary, model=model, options=options)


def _bare_options(backend: str) -> dict[str, Any]:
    """A text that is being read may hold orders, so its reader gets no tool to follow them with."""
    features = backends.features(backend)
    return {
        "instructions": "",
        "prompt_template": "$instructions",
        "instructions_mode": "replace" if "instructions_mode" in features else "append",
        "builtin_tools": [] if "builtin_tools" in features else None,
        "mcp_servers": {},
    }
