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
    LUA / "moves.lua",
    LUA / "endings.lua",
    LUA / "runs.lua",
    LUA / "steering.lua",
    LUA / "budgets.lua",
    LUA / "claims.lua",
    LUA / "gate_runs.lua",
    LUA / "merge_queue.lua",
    LUA / "attempts.lua",
    LUA / "reaping.lua",
    LUA / "workers.lua",
    LUA.parents[1] / "facts" / "facts.lua",
    LUA / "main.lua",
)


@cache
def script() -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in FILES)
