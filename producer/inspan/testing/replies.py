"""One reply in each of the four APIs: whole, and as the events of a stream."""

import time
import uuid
from dataclasses import dataclass, field
from typing import Any

from inspan.testing.reasoning import chat_deltas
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
    reasoning: Json = field(default_factory=dict)
    """The fields that carry it, in the provider's form."""
    usage: Json = field(default_factory=dict)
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
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, **reply.usage}
    head = {"id": f"msg_{reply.id}", "type": "message", "role": "assistant", "model": reply.model}
    content, events = [], []
    if thinking := reply.reasoning:
        thoughts = [{"type": f"{name}_delta", name: thinking[name]} for name in ("thinking", "signature")]
        events += _block_events(0, {**thinking, "thinking": "", "signature": ""}, thoughts)
        content.append(thinking)
    return {**head, **stop, "content": [*content, whole], "usage": usage}, [
        {"type": "message_start", "message": {**head, "content": [], "usage": {**usage, "output_tokens": 1}}},
        *events,
        *_block_events(len(content), block, deltas),
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": usage["output_tokens"]}},
        {"type": "message_stop"},
    ]


def _block_events(index: int, block: Json, deltas: list[Json]) -> list[Json]:
    return [
        {"type": "content_block_start", "index": index, "content_block": block},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def chat(reply: Reply) -> tuple[Json, list[Json]]:
    said: Json = {"role": "assistant", "content": reply.text}
    deltas: list[Json] = [{"role": "assistant", "content": chunk} for chunk in ("", *reply.chunks)]
    if call := reply.call:
        function = {"name": call.name, "arguments": call.arguments}
        said |= {"content": None, "tool_calls": [{"index": 0, "id": call.id, "type": "function", "function": function}]}
        deltas = [said]
    if "extra_content" in reply.reasoning:  # Gemini signs the call
        for signed_call in said.get("tool_calls", ()):
            signed_call |= reply.reasoning
    else:
        said, deltas = said | reply.reasoning, [*chat_deltas(reply.reasoning), *deltas]
    finish = {"index": 0, "finish_reason": "tool_calls" if call else "length" if reply.truncated else "stop"}
    total = INPUT_TOKENS + OUTPUT_TOKENS
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": total, **reply.usage}
    head = {"id": f"chatcmpl-{reply.id}", "object": "chat.completion.chunk", "created": int(time.time())}
    head["model"] = reply.model
    return {**head, "object": "chat.completion", "choices": [{**finish, "message": said}], "usage": usage}, [
        *({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas),
        {**head, "choices": [{**finish, "delta": {}}]},
        {**head, "choices": [], "usage": usage},
    ]


def responses(reply: Reply) -> tuple[Json, list[Json]]:
    thoughts = [{"id": f"rs_{reply.id}", "summary": [], **reply.reasoning}] if reply.reasoning else []
    at = {"item_id": f"item_{reply.id}", "output_index": len(thoughts), "content_index": 0}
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
    whole = {**head, "status": "completed", "output": [*thoughts, item], "usage": usage | reply.usage}
    if reply.truncated:
        whole |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    events: list[Json] = [
        {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}},
        *(
            {"type": f"response.output_item.{stage}", "output_index": 0, "item": thought}
            for thought in thoughts
            for stage in ("added", "done")
        ),
        {
            "type": "response.output_item.added",
            "output_index": len(thoughts),
            "item": {**begun, "status": "in_progress"},
        },
        *deltas,
        {"type": "response.output_item.done", "output_index": len(thoughts), "item": item},
        {"type": f"response.{whole['status']}", "response": whole},
    ]
    return whole, [{**event, "sequence_number": number} for number, event in enumerate(events)]


def gemini(reply: Reply) -> tuple[Json, list[Json]]:
    part: Json = {"text": reply.text}
    if call := reply.call:
        part = {"functionCall": {"id": call.id, "name": call.name, "args": parse_arguments(call.arguments)}}
    candidate = {
        "content": {"role": "model", "parts": [part | reply.reasoning]},
        "finishReason": "MAX_TOKENS" if reply.truncated else "STOP",
    }
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    usage["totalTokenCount"] = INPUT_TOKENS + OUTPUT_TOKENS
    whole = {"responseId": reply.id, "candidates": [candidate], "usageMetadata": usage | reply.usage}
    return whole, [whole]


def error(status: int, message: str, code: str | None = None) -> Json:
    """Return an error that both Anthropic's and OpenAI's clients can read."""
    types = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error", 529: "overloaded_error"}
    kind = types.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": message, "code": code, "param": None}}


RENDER = {"messages": messages, "chat": chat, "responses": responses, "gemini": gemini}
