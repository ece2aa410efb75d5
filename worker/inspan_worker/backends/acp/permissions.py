"""Answering an agent's request for leave to run a tool."""

from collections.abc import Mapping, Sequence
from typing import Any

from inspan_worker.backends.protocol import Setup, ToolCall

Json = Mapping[str, Any]
ONLY_READS = "Refused: this task is only to read."


async def refusal_of(setup: Setup, call: ToolCall) -> str | None:
    if setup.read_only and call.kind in ("shell", "edit"):
        return ONLY_READS
    return await setup.permit(call)


def outcome(options: Sequence[Json], *, is_allowed: bool) -> Json:
    """Prefer an answer for this once: the agent would keep one for always in the user's settings."""
    kinds = ("allow_once", "allow_always") if is_allowed else ("reject_once",)
    for kind in kinds:
        for option in options:
            if option["kind"] == kind:
                return {"outcome": {"outcome": "selected", "optionId": option["optionId"]}}
    return {"outcome": {"outcome": "cancelled"}}
