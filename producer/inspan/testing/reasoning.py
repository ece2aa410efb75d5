"""A step's reasoning as each provider sends it, which is also how that provider wants it back."""

from typing import Any, Literal

from inspan.testing.request import Request

Json = dict[str, Any]
Dialect = Literal["anthropic", "openai", "openrouter", "gemini", "gemini_chat", "deepseek"]


def dialect_of(request: Request) -> Dialect:
    """Several providers speak chat completions, and the model's name tells them apart."""
    by_api: dict[str, Dialect] = {"messages": "anthropic", "responses": "openai", "gemini": "gemini"}
    if request.api in by_api:
        return by_api[request.api]
    if "/" in request.model:
        return "openrouter"
    return "gemini_chat" if request.model.startswith("gemini") else "deepseek"


def signed(dialect: Dialect, text: str) -> Json:
    """Return the fields that carry the reasoning, in a block, an item, a message or a tool call."""
    signature = text.encode().hex()
    forms: dict[Dialect, Json] = {
        "anthropic": {"type": "thinking", "thinking": text, "signature": signature},
        "openai": {"type": "reasoning", "encrypted_content": signature},
        "openrouter": {
            "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": text, "signature": signature}]
        },
        "gemini": {"thoughtSignature": signature},
        "gemini_chat": {"extra_content": {"google": {"thought_signature": signature}}},
        "deepseek": {"reasoning_content": text},
    }
    return forms[dialect]


def chat_deltas(fields: Json) -> list[Json]:
    """Return a message's reasoning as the pieces of a stream."""
    if "reasoning_details" not in fields:
        return [{"reasoning_content": piece} for piece in fields.get("reasoning_content", "")]
    (detail,) = fields["reasoning_details"]
    head = {"type": detail["type"], "index": detail["index"]}
    deltas = [{"reasoning": piece, "reasoning_details": [{**head, "text": piece}]} for piece in detail["text"]]
    return [*deltas, {"reasoning_details": [{**head, "signature": detail["signature"]}]}]


def is_sent_back(fields: Json, sent: Any) -> bool:
    """Say whether some object in a request has all these fields, unchanged."""
    if isinstance(sent, dict):
        return fields.items() <= sent.items() or is_sent_back(fields, list(sent.values()))
    return isinstance(sent, list) and any(is_sent_back(fields, part) for part in sent)
