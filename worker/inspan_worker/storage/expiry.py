"""What goes by itself: from this host's disk, and from Redis. Undelivered work never does."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

from inspan_core.git.git import GitError
from inspan_core.ledger.ended_run import EndedRun
from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.repository_store import expire_unneeded, stored_repositories
from inspan_core.run.source import CACHE
from inspan_core.settings import Settings, log_of
from inspan_worker.in_use import if_unused
from inspan_worker.storage import collecting
from inspan_worker.storage.kept_work import kept_work
from inspan_worker.storage.spare import Spare, going_on_after, repository_folders, spares
from inspan_worker.workspace.pool import discard, was_abandoned, workspaces_in

MOST_IDLE_S = 7 * 86400
COLLECTION_S = 86400

log = logging.getLogger(__name__)


def idle_s(settings: Settings) -> float:
    """Return how long what can be made again stays unused."""
    return min(settings.keep_s or MOST_IDLE_S, MOST_IDLE_S)


def expire_on_disk(settings: Settings, is_disk_short: Callable[[], bool]) -> None:
    for spare in spares(settings.home):
        if spare.kind == "leftover" or time.time() - spare.used_at >= idle_s(settings) or is_disk_short():
            with going_on_after(spare.path), spare.if_idle() as is_idle:
                if is_idle and not _may_hold_work(spare):
                    spare.remove()
    for folder in repository_folders(settings.home):
        with going_on_after(folder):
            _collect_if_due(folder, min(idle_s(settings), COLLECTION_S))


def expire_in_redis(ledger: Ledger, settings: Settings) -> None:
    if settings.keep_s:
        moment = ledger.now() - settings.keep_s
        for run in EndedRun.before(ledger, moment):
            if run.is_delivered_by(moment) and run.delete():
                log_of(settings.home, run.record.id).unlink(missing_ok=True)
                log.info("The run %s has expired", run.record.id)
    expire_unneeded(ledger, stored_repositories(ledger), idle_s(settings))


def _collect_if_due(folder: Path, interval_s: float) -> None:
    if not collecting.is_due(folder / CACHE, interval_s):
        return
    with if_unused(folder) as is_unused:
        if is_unused and not _has_work(folder):
            try:
                collecting.collect(folder / CACHE)
            except GitError as error:  # it is damaged, or there is no room for its copy
                log.warning("The cache in %s could not be collected, and will be made anew: %s", folder, error)
                discard(folder / CACHE)


def _may_hold_work(spare: Spare) -> bool:
    if spare.kind == "workspace":
        return was_abandoned(spare.path)
    return spare.kind == "cache" and _has_work(spare.path)


def _has_work(folder: Path) -> bool:
    """Whether anything that has to stay may borrow from a repository's cache."""
    return any(kept_work(folder)) or any(map(was_abandoned, workspaces_in(folder)))
