"""The Lua files that make the ledger's one script. Each may use what those before it define."""

from functools import cache
from pathlib import Path

Block = tuple["Path | Block", ...]

LUA = Path(__file__).with_name("lua")
SHARED = (
    LUA / "schema.lua",
    LUA / "operation.lua",
    LUA / "events.lua",
    LUA / "leases.lua",
    LUA / "blobs.lua",
    LUA / "wakeups.lua",
    LUA / "tally.lua",
    LUA / "pauses.lua",
    LUA / "ready.lua",
    LUA / "trials.lua",
    LUA / "moves.lua",
    LUA / "endings.lua",
    LUA / "budgets.lua",
)
BLOCKS: Block = (
    (LUA / "listing.lua",),
    (LUA / "scores.lua",),
    (LUA / "claims.lua",),
    (
        LUA / "runs.lua",
        LUA / "steering.lua",
        LUA / "reopening.lua",
        (LUA / "candidates.lua",),
        LUA / "changes.lua",
        LUA / "providers.lua",
        LUA / "attempts.lua",
    ),
    (
        LUA / "gate_slots.lua",
        LUA / "gate_runs.lua",
        LUA / "merge_queue.lua",
        LUA / "base.lua",
        LUA / "reaping.lua",
        LUA / "workers.lua",
    ),
    (LUA.parents[1] / "facts" / "facts.lua",),
    (LUA / "main.lua",),
)
"""What each defines is its own, since Lua allows only 200 names in a block."""


def files(parts: Block = (*SHARED, *BLOCKS)) -> list[Path]:
    return [path for part in parts for path in ([part] if isinstance(part, Path) else files(part))]


@cache
def script() -> str:
    return _joined((*SHARED, *BLOCKS))


def _joined(parts: Block) -> str:
    texts = (
        part.read_text(encoding="utf-8") if isinstance(part, Path) else f"do\n{_joined(part)}end" for part in parts
    )
    return "\n".join(texts)
