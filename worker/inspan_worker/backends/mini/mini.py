"""The `mini` backend: a plain tool loop on any model that litellm reaches."""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any

from inspan_worker.backends import litellm_calls
from inspan_worker.backends.failures import FINISH_REASONS
from inspan_worker.backends.litellm_model import LiteLLMModel
from inspan_worker.backends.mini.info import MODEL_VARIABLE
from inspan_worker.backends.protocol import AgentError, Done, Event, Setup, Text, ToolCall
from inspan_worker.backends.reasoning import Json, to_send_back
from inspan_worker.backends.room import MessageForm, make_room
from inspan_worker.backends.route import find_route
from inspan_worker.backends.schemas import response_format
from inspan_worker.backends.tools import INTERRUPTED, run_tool
from inspan_worker.backends.tools.workspace_tools import all_tools, tool_call

FORM = MessageForm[Json](
    role=lambda message: message["role"],
    output=lambda message: message["content"],
    with_output=lambda message, output: message | {"content": output},
)


class Mini:
    def __init__(self, setup: Setup, saved: bytes | None) -> None:
        self.setup = setup
        self.route = find_route(setup.environ, setup.model, MODEL_VARIABLE)
        self.model = LiteLLMModel(self.route.model)
        self.tools = all_tools(setup)
        self.history: list[Json] = json.loads(saved or "[]")

    async def send(self, prompt: str) -> AsyncIterator[Event]:
        self.history.append({"role": "user", "content": prompt})
        while True:
            try:
                async for piece in self._ask_model():
                    if isinstance(piece, str):
                        yield Text(piece)
                    else:
                        response = piece
            except AgentError as failure:
                if not make_room(self.history, FORM, failure):
                    raise
                continue
            choice = response.choices[0]
            pending = self._remember(choice.message.model_dump(exclude_none=True))
            yield litellm_calls.usage_of(response, self.route.model)
            if not pending:
                yield Done(choice.message.content or "", FINISH_REASONS.get(choice.finish_reason, "stop"))
                return
            for call, _ in pending:
                yield call
            for call, entry in pending:
                result = await run_tool(self.setup, self.tools, call)
                entry["content"] = result.output
                yield result

    async def models(self) -> list[str]:
        return await asyncio.to_thread(litellm_calls.models, self.route)

    async def export(self) -> bytes | None:
        return json.dumps(self.history).encode() if self.history else None

    async def close(self) -> None:
        pass

    def _ask_model(self) -> AsyncIterator[Any]:
        tools = [litellm_calls.function(tool.name, tool.description, tool.parameters) for tool in self.tools]
        options: Json = {**self.route.access, "tools": tools or None}
        if self.setup.output_schema and litellm_calls.enforces_schema(self.route, with_tools=bool(self.tools)):
            options["response_format"] = response_format(self.setup.output_schema)
        system = [{"role": "system", "content": self.setup.instructions}] if self.setup.instructions else []
        options |= self.setup.options.provider_options
        return self.model.complete([*system, *self.history], **options)

    def _remember(self, message: Json) -> list[tuple[ToolCall, Json]]:
        """Add a reply to the history, and a result for each call: wherever the turn ends, a provider will take it."""
        reply = {"role": "assistant", **to_send_back(message)}
        if message.get("content"):
            reply["content"] = message["content"]
        pending = []
        for raw in message.get("tool_calls", ()):
            call = tool_call(raw["id"], raw["function"].get("name") or "unnamed", raw["function"].get("arguments"))
            reply.setdefault("tool_calls", []).append(litellm_calls.call_entry(call, to_send_back(raw)))
            pending.append((call, {"role": "tool", "tool_call_id": call.id, "content": INTERRUPTED}))
        if pending or "content" in reply:
            self.history += [reply, *(entry for _, entry in pending)]
        return pending
