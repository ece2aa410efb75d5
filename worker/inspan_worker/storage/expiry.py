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
from inspan_worker.workspace.clone_files import CLONES
from inspan_worker.workspace.pool import discard, interrupted_run, workspaces_in
from inspan_worker.workspace.recent_work import recent_commits

MOST_IDLE_S = 7 * 86400
COLLECTION_S = 86400

IsStored = Callable[[str], bool]
"""Whether Redis is known to have a run."""

log = logging.getLogger(__name__)


def idle_s(settings: Settings) -> float:
    """Return how long what can be made again stays unused."""
    return min(settings.keep_s or MOST_IDLE_S, MOST_IDLE_S)


def expire_on_disk(settings: Settings, is_disk_short: Callable[[], bool], is_stored: IsStored) -> None:
    for spare in spares(settings.home):
        if spare.kind == "leftover" or time.time() - spare.used_at >= idle_s(settings) or is_disk_short():
            with going_on_after(spare.path), spare.if_idle() as is_idle:
                if is_idle and not _may_hold_work(spare, is_stored):
                    spare.remove()


def caches_to_collect(settings: Settings, is_stored: IsStored) -> list[Path]:
    """Return the folders of their repositories."""
    due = []
    for folder in repository_folders(settings.home):
        with going_on_after(folder):
            is_due = collecting.is_due(folder / CACHE, min(idle_s(settings), COLLECTION_S))
            if is_due and not _has_work(folder, is_stored):
                due.append(folder)
    return due


def collect_if_unused(folder: Path, is_stored: IsStored) -> bool:
    """Return False if it has to be tried again."""
    with going_on_after(folder), if_unused(folder) as is_unused:
        if not is_unused:
            return not folder.exists()
        try:
            if (folder / CACHE / CLONES).exists() and not _has_work(folder, is_stored):  # as when it fell due
                collecting.collect(folder / CACHE)
        except GitError as error:  # it is damaged, or there is no room for its copy
            log.warning("The cache in %s could not be collected: %s", folder, error)
            if not recent_commits(folder):
                discard(folder / CACHE)
    return True


def expire_in_redis(ledger: Ledger, settings: Settings) -> None:
    if settings.keep_s:
        moment = ledger.now() - settings.keep_s
        for run in EndedRun.before(ledger, moment):
            if run.is_delivered_by(moment) and run.delete():
                log_of(settings.home, run.record.id).unlink(missing_ok=True)
                log.info("The run %s has expired", run.record.id)
    expire_unneeded(ledger, stored_repositories(ledger), idle_s(settings))


def _may_hold_work(spare: Spare, is_stored: IsStored) -> bool:
    if spare.kind == "workspace":
        return _is_only_copy(spare.path, is_stored)
    return spare.kind == "cache" and (bool(recent_commits(spare.path)) or _has_work(spare.path, is_stored))


def _has_work(folder: Path, is_stored: IsStored) -> bool:
    """Whether anything that has to stay may borrow from a repository's cache."""
    return any(kept_work(folder)) or any(_is_only_copy(workspace, is_stored) for workspace in workspaces_in(folder))


def _is_only_copy(workspace: Path, is_stored: IsStored) -> bool:
    """After a worker's death, a run that Redis has goes on from its last checkpoint."""
    run = interrupted_run(workspace)
    return run is not None and not is_stored(run)
