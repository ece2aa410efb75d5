"""A conversation as the items that the model is sent, one in a line.

Codex's own resuming would keep the old tools, instructions and folder. So a new thread is given these items instead.
"""

import json
from collections.abc import Mapping
from typing import Any

CONTEXT_KINDS = ("environments.", "agents_md.")


def from_transcript(transcript: bytes) -> bytes | None:
    """Return None until a turn has begun: before that, the transcript may lack some of what it was resumed from."""
    items: list[dict[str, Any]] = []
    has_begun = False
    for line in transcript.splitlines():
        match _entry(line):
            case {"type": "response_item", "payload": item}:
                items.append(item)
            case {"type": "compacted", "payload": {"replacement_history": list(replacement)}}:
                items = replacement
            case {"type": "event_msg", "payload": {"type": "task_started"}}:
                has_begun = True
    if not has_begun:
        return None
    return "".join(f"{json.dumps(item)}\n" for item in items if not _is_context(item)).encode()


def items_of(saved: bytes) -> list[dict[str, Any]]:
    return [json.loads(line) for line in saved.splitlines()]


def _entry(line: bytes) -> Any:
    """One damaged line must not cost the whole conversation."""
    try:
        return json.loads(line)
    except ValueError:
        return None


def _is_context(item: Mapping[str, Any]) -> bool:
    """Whether each thread is told this anew."""
    kinds = (item.get("internal_chat_message_metadata_passthrough") or {}).get("content_item_kinds") or ()
    return item.get("role") == "developer" or any(kind.startswith(CONTEXT_KINDS) for kind in kinds)
