"""Bringing a ledger of format 1, which inspan 0.1 wrote, to format 2.

Facts are the same in both. The first command that meets format 1 upgrades its runs, one at a time and each in one
transaction.
"""

import contextlib
import time

import redis

from inspan_core.errors import UnfitError
from inspan_core.ledger.blob_store import RedisFull
from inspan_core.ledger.ledger import Ledger, key
from inspan_core.run.worker_info import WorkerInfo

FORMAT = "2"
OLD_RUNS = key("runs")
OLD_WORKERS, OLD_TOKENS = key("workers", "expiry"), key("claims")
"""Format 1 begins each submit, heartbeat and claim with one of these. As strings, they stop it there."""
LOCK_S = 120
LEAVING_S = 3
"""How long a worker of format 1 gets to leave by itself, as that of a local run does when the run has just ended."""


def upgrade(ledger: Ledger) -> None:
    if _is_current(ledger):
        return
    _wait_for_old_workers(ledger)
    if ledger.redis.exists(OLD_RUNS):
        _upgrade_runs(ledger)
    with contextlib.suppress(redis.ResponseError):  # a full Redis must still be read and pruned
        _shut_out_format_1(ledger)


def old_workers(ledger: Ledger) -> list[WorkerInfo]:
    """Return the workers of format 1 that are running."""
    if ledger.redis.type(OLD_WORKERS) != b"zset":
        return []
    found = []
    for name in map(bytes.decode, ledger.redis.zrange(OLD_WORKERS, 0, -1)):
        [(_, listeners)] = ledger.redis.pubsub_numsub(key("signals", name))
        if listeners and (info := ledger.field(key("workers"), name)):
            found.append(WorkerInfo.from_json(info))
    return found


def _is_current(ledger: Ledger) -> bool:
    fence, has_old_runs = ledger.redis.pipeline(transaction=False).type(OLD_WORKERS).exists(OLD_RUNS).execute()
    return fence == b"string" and not has_old_runs


def _wait_for_old_workers(ledger: Ledger) -> None:
    deadline = time.monotonic() + LEAVING_S
    while running := old_workers(ledger):
        if time.monotonic() > deadline:
            names = ", ".join(f"{worker.name} (process {worker.pid})" for worker in running)
            raise UnfitError(
                f"This Redis is in use by workers of inspan 0.1, which cannot share it with this version: {names}.",
                "Stop them with SIGTERM or `inspan down`, which keeps their work, and upgrade them.",
            )
        time.sleep(0.05)


def _upgrade_runs(ledger: Ledger) -> None:
    from inspan_core.ledger.old_run import OldRun  # which imports pydantic

    try:
        with ledger.redis.lock(key("upgrading"), timeout=LOCK_S) as lock:
            _shut_out_format_1(ledger)
            for run, created in ledger.redis.zrange(OLD_RUNS, 0, -1, withscores=True):
                OldRun(ledger, run.decode()).upgrade(created)
                lock.reacquire()
    except (redis.exceptions.OutOfMemoryError, RedisFull):
        raise UnfitError(
            "Redis has no room to upgrade the runs of inspan 0.1. None is lost.", "Raise its maxmemory, and try again."
        ) from None


def _shut_out_format_1(ledger: Ledger) -> None:
    changes = ledger.redis.pipeline()
    if ledger.redis.type(OLD_WORKERS) == b"zset":
        for name in ledger.redis.zrange(OLD_WORKERS, 0, -1):
            changes.hdel(key("workers"), name)
    changes.unlink(key("paused")).set(OLD_WORKERS, FORMAT).set(OLD_TOKENS, FORMAT).execute()
