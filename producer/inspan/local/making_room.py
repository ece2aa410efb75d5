"""What `prune` has to do besides, when the private Redis's disk is full."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator

import redis

from inspan.local.daemons import saying_if_slow
from inspan.local.local_redis import LocalRedis
from inspan_core.ledger.ledger import Ledger

LETTING_GO_S = 3
"""How long attempts that have been waiting for Redis get to end, and so to free their workspaces."""
LOOK_S = 0.25
STILL_FULL = (
    "The disk of %s is still nearly full. `inspan prune --older-than 0` removes recent runs too, "
    "and `inspan cancel` frees the workspaces of a run that is going."
)


@contextlib.contextmanager
def making_room(server: LocalRedis | None, ledger: Ledger, remove_idle: Callable[[], None]) -> Iterator[None]:
    """Redis takes writes in the block. After it, its files shrink to what it still holds."""
    if not server or (server.reserve.fits and not server.disk_problem(ledger)):
        yield
        return
    server.reserve.release()
    server.require_room(ledger)
    yield
    _rewrite_files(ledger)
    deadline = time.monotonic() + LETTING_GO_S
    while not server.reserve.fits and time.monotonic() < deadline:
        time.sleep(LOOK_S)
        remove_idle()
    if not server.reserve.fits:
        logging.getLogger(__name__).warning(STILL_FULL, server.folder)
    server.reserve.fill()


def _rewrite_files(ledger: Ledger) -> None:
    with contextlib.suppress(redis.ResponseError):  # it is at that already
        ledger.redis.bgrewriteaof()
    with saying_if_slow("Waiting for the private Redis to rewrite its files."):
        while ledger.redis.info("persistence")["aof_rewrite_in_progress"]:
            time.sleep(0.02)
