"""The Lua files that make the ledger's one script. Each may use what those before it define."""

from functools import cache
from pathlib import Path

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
BLOCKS = (
    (LUA / "listing.lua",),
    (LUA / "repositories.lua",),
    (LUA / "claims.lua",),
    (
        LUA / "runs.lua",
        LUA / "steering.lua",
        LUA / "reopening.lua",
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
FILES = (*SHARED, *(path for block in BLOCKS for path in block))


@cache
def script() -> str:
    return "\n".join([_joined(SHARED), *(f"do\n{_joined(block)}end" for block in BLOCKS)])


def _joined(paths: tuple[Path, ...]) -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)
