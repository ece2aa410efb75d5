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
    (LUA / "repositories.lua",),
    (LUA / "scores.lua",),
    (LUA / "claims.lua",),
    (LUA / "providers.lua",),
    (LUA / "siblings.lua",),
    (
        LUA / "steering.lua",
        LUA / "reopening.lua",
        (LUA / "contests.lua", (LUA / "winners.lua",), (LUA / "candidates.lua",)),
        (LUA / "rounds.lua", LUA / "runs.lua", LUA / "changes.lua"),
        (LUA / "attempts.lua",),
    ),
    (
        LUA / "gate_slots.lua",
        LUA / "gate_runs.lua",
        LUA / "batch_size.lua",
        (LUA / "merge_queue.lua", LUA / "base.lua"),
        LUA / "reaping.lua",
        LUA / "workers.lua",
    ),
    (LUA.parents[1] / "facts" / "facts.lua",),
    (LUA / "main.lua",),
)
"""What a block defines is its own, and that of the blocks inside it: Lua allows only 200 names at a time."""


def files(parts: Block = (*SHARED, *BLOCKS)) -> list[Path]:
    return [path for part in parts for path in ([part] if isinstance(part, Path) else files(part))]


@cache
def script() -> str:
    return _joined((*SHARED, *BLOCKS))


def _joined(parts: Block) -> str:
    texts = (
        part.read_text(encoding="utf-8") if isinstance(part, Path) else f"do\n{_joined(part)}\nend" for part in parts
    )
    return "\n".join(texts)
