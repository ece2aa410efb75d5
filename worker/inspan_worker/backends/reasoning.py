"""The reasoning and signatures that a provider wants back with its own replies, in litellm's form of a message."""

from collections.abc import Iterable, Mapping
from typing import Any

Json = dict[str, Any]

SIGNED_FIELDS = ("thinking_blocks", "reasoning_items", "reasoning_details")
"""Anthropic's, that of OpenAI's Responses API, and OpenRouter's."""
FIELDS = (*SIGNED_FIELDS, "reasoning_content", "extra_content")
"""Also DeepSeek's plain text, and Gemini's signature as its OpenAI-compatible endpoint gives it."""
LITELLM_FIELDS = ("thought_signature", "thought_signatures", "openai_responses_replay", "phase")
"""Within `provider_specific_fields`: Gemini's signatures, and the order and phases of a Responses reply."""
STREAMED_TEXTS = {"reasoning.text": "text", "reasoning.summary": "summary"}


def to_send_back(part: Mapping[str, Any]) -> Json:
    """Return those fields of a reply, or of one of its tool calls."""
    kept = {name: part[name] for name in FIELDS if part.get(name)}
    specific = part.get("provider_specific_fields") or {}
    if specific := {name: specific[name] for name in LITELLM_FIELDS if specific.get(name)}:
        kept["provider_specific_fields"] = specific
    return kept


def joined_details(pieces: Iterable[Json]) -> list[Json]:
    """OpenRouter streams each of its `reasoning_details` in pieces, and its signature last. It wants them whole."""
    details: list[Json] = []
    for piece in pieces:
        text = STREAMED_TEXTS.get(piece.get("type", ""))
        if text and details and _continues(details[-1], piece):
            joined = (details[-1].get(text) or "") + (piece.get(text) or "")
            details[-1] |= {name: value for name, value in piece.items() if value} | {text: joined}
        else:
            details.append(dict(piece))
    return details


def _continues(detail: Json, piece: Json) -> bool:
    is_same = all(detail.get(name) == piece.get(name) for name in ("type", "index"))
    return is_same and not detail.get("signature")
