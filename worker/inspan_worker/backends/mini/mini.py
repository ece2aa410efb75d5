"""The `mini` backend: a plain tool loop on any model that litellm reaches."""

import asyncio
import json
import uuid
from collections.abc import AsyncIterator
from typing import Any

from inspan_worker.backends import litellm_calls
from inspan_worker.backends.failures import FINISH_REASONS
from inspan_worker.backends.litellm_calls import ContextFull, Json
from inspan_worker.backends.mini.info import MODEL_VARIABLE
from inspan_worker.backends.protocol import Done, Event, Setup, Text, ToolCall
from inspan_worker.backends.route import find_route
from inspan_worker.backends.schemas import response_format
from inspan_worker.backends.tools import INTERRUPTED, clip, run_tool
from inspan_worker.backends.tools.workspace_tools import all_tools, tool_call

KEPT_FIELDS = ("role", "content", "tool_calls", "thinking_blocks", "reasoning_content", "reasoning_items")
SHORT_OUTPUT_CHARS = 400


class Mini:
    def __init__(self, setup: Setup, saved: bytes | None) -> None:
        self.setup = setup
        self.route = find_route(setup.environ, setup.model, MODEL_VARIABLE)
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
            except ContextFull:
                if not shrink(self.history):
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
        options: Json = {"api_key": self.route.api_key, "api_base": self.route.api_base, "tools": tools or None}
        if self.setup.output_schema and litellm_calls.enforces_schema(self.route, with_tools=bool(self.tools)):
            options["response_format"] = response_format(self.setup.output_schema)
        system = [{"role": "system", "content": self.setup.instructions}] if self.setup.instructions else []
        options |= self.setup.options.provider_options
        return litellm_calls.complete(self.route.model, [*system, *self.history], **options)

    def _remember(self, message: Json) -> list[tuple[ToolCall, Json]]:
        """Add a reply to the history, and a result for each call: wherever the turn ends, a provider will take it."""
        pending = []
        for raw in message.get("tool_calls", ()):
            function = raw["function"]
            call = tool_call(
                raw.get("id") or uuid.uuid4().hex, function.get("name") or "unnamed", function.get("arguments")
            )
            raw |= {"id": call.id, "function": {"name": call.name, "arguments": json.dumps(call.arguments)}}
            pending.append((call, {"role": "tool", "tool_call_id": call.id, "content": INTERRUPTED}))
        if pending or message.get("content"):
            self.history.append({name: message[name] for name in KEPT_FIELDS if message.get(name)})
            self.history += [entry for _, entry in pending]
        return pending


def shrink(history: list[Json]) -> bool:
    """Make room, or say that there is none to make. What the user said always stays.

    First the older half of the long tool outputs is shortened; when none is left, the older half of the replies goes.
    """
    long = [entry for entry in history if entry["role"] == "tool" and len(entry["content"]) > 2 * SHORT_OUTPUT_CHARS]
    for entry in long[: (len(long) + 1) // 2]:
        entry["content"] = clip(entry["content"], SHORT_OUTPUT_CHARS)
    replies = [index for index, entry in enumerate(history) if entry["role"] == "assistant"]
    if not long and len(replies) > 1:
        kept_from = replies[len(replies) // 2]
        history[:kept_from] = [entry for entry in history[:kept_from] if entry["role"] == "user"]
    return bool(long) or len(replies) > 1
