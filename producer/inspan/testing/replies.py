"""One reply in each of the three APIs: whole, and as the events of a stream."""

import time
import uuid
from dataclasses import dataclass, field
from typing import Any

from inspan_worker.backends.tools import parse_arguments

Json = dict[str, Any]
INPUT_TOKENS = 1000
OUTPUT_TOKENS = 100


@dataclass(frozen=True)
class ScriptedCall:
    id: str
    name: str
    arguments: str
    is_freeform: bool = False
    """Whether the tool takes any text in place of JSON. Only Responses has such tools."""


@dataclass(frozen=True)
class Reply:
    model: str
    chunks: list[str] = field(default_factory=list)
    call: ScriptedCall | None = None
    truncated: bool = False
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def text(self) -> str:
        return "".join(self.chunks)


def messages(reply: Reply) -> tuple[Json, list[Json]]:
    block: Json
    if call := reply.call:
        block = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
        whole = {**block, "input": parse_arguments(call.arguments)}
        deltas = [{"type": "input_json_delta", "partial_json": call.arguments}]
    else:
        block, whole = {"type": "text", "text": ""}, {"type": "text", "text": reply.text}
        deltas = [{"type": "text_delta", "text": chunk} for chunk in reply.chunks]
    stop = {"stop_reason": "tool_use" if call else "max_tokens" if reply.truncated else "end_turn"}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    head = {"id": f"msg_{reply.id}", "type": "message", "role": "assistant", "model": reply.model}
    return {**head, **stop, "content": [whole], "usage": usage}, [
        {"type": "message_start", "message": {**head, "content": [], "usage": {**usage, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]


def chat(reply: Reply) -> tuple[Json, list[Json]]:
    said: Json = {"role": "assistant", "content": reply.text}
    deltas: list[Json] = [{"role": "assistant", "content": chunk} for chunk in ("", *reply.chunks)]
    if call := reply.call:
        function = {"name": call.name, "arguments": call.arguments}
        said |= {"content": None, "tool_calls": [{"index": 0, "id": call.id, "type": "function", "function": function}]}
        deltas = [said]
    finish = {"index": 0, "finish_reason": "tool_calls" if call else "length" if reply.truncated else "stop"}
    total = INPUT_TOKENS + OUTPUT_TOKENS
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": total}
    head = {"id": f"chatcmpl-{reply.id}", "object": "chat.completion.chunk", "created": int(time.time())}
    head["model"] = reply.model
    return {**head, "object": "chat.completion", "choices": [{**finish, "message": said}], "usage": usage}, [
        *({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas),
        {**head, "choices": [{**finish, "delta": {}}]},
        {**head, "choices": [], "usage": usage},
    ]


def responses(reply: Reply) -> tuple[Json, list[Json]]:
    at = {"item_id": f"item_{reply.id}", "output_index": 0, "content_index": 0}
    item: Json = {"id": at["item_id"], "status": "completed"}
    deltas: list[Json]
    if (call := reply.call) and call.is_freeform:
        item |= {"type": "custom_tool_call", "call_id": call.id, "name": call.name, "input": call.arguments}
        begun, deltas = {**item, "input": ""}, []
    elif call:
        item |= {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        begun = {**item, "arguments": ""}
        deltas = [{"type": "response.function_call_arguments.delta", **at, "delta": call.arguments}]
    else:
        part = {"type": "output_text", "text": "", "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": [{**part, "text": reply.text}]}
        begun = {**item, "content": []}
        deltas = [{"type": "response.content_part.added", **at, "part": part}]
        deltas += [{"type": "response.output_text.delta", **at, "delta": chunk} for chunk in reply.chunks]
    head = {"id": f"resp_{reply.id}", "object": "response", "created_at": int(time.time()), "model": reply.model}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    whole = {**head, "status": "completed", "output": [item], "usage": usage}
    if reply.truncated:
        whole |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    events: list[Json] = [
        {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": {**begun, "status": "in_progress"}},
        *deltas,
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": f"response.{whole['status']}", "response": whole},
    ]
    return whole, [{**event, "sequence_number": number} for number, event in enumerate(events)]


def error(status: int, message: str, code: str | None = None) -> Json:
    """Return an error that both Anthropic's and OpenAI's clients can read."""
    types = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error", 529: "overloaded_error"}
    kind = types.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": message, "code": code, "param": None}}


RENDER = {"messages": messages, "chat": chat, "responses": responses}
