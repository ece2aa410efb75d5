"""The Lua files that make the ledger's one script. Each may use what those before it define."""

from functools import cache
from pathlib import Path

LUA = Path(__file__).with_name("lua")
FILES = (
    LUA / "schema.lua",
    LUA / "operation.lua",
    LUA / "events.lua",
    LUA / "leases.lua",
    LUA / "blobs.lua",
    LUA / "wakeups.lua",
    LUA / "tally.lua",
    LUA / "ready.lua",
    LUA / "trials.lua",
    LUA / "moves.lua",
    LUA / "endings.lua",
    LUA / "runs.lua",
    LUA / "steering.lua",
    LUA / "budgets.lua",
    LUA / "claims.lua",
    LUA / "gate_slots.lua",
    LUA / "gate_runs.lua",
    LUA / "merge_queue.lua",
    LUA / "base.lua",
    LUA / "attempts.lua",
    LUA / "reaping.lua",
    LUA / "workers.lua",
    LUA.parents[1] / "facts" / "facts.lua",
    LUA / "main.lua",
)
PRIVATE = {"claims.lua", "attempts.lua", "workers.lua", "facts.lua"}
"""No other file uses what these define. Each gets a block of its own, since Lua allows 200 names in one."""


@cache
def script() -> str:
    return "\n".join(map(_text, FILES))


def _text(path: Path) -> str:
    text = path.read_text(encoding="utf-8")
    return f"do\n{text}end" if path.name in PRIVATE else text
