"""Freeing disk and Redis, without losing work that is nowhere else."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from inspan.local.local_worker import log_of
from inspan_core.git.git import Git
from inspan_core.ledger.blob_store import BlobStore
from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.run_view import RunView
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.run.source import Source
from inspan_worker.files import remove

SCRATCH_S = 7 * 86400


@dataclass
class Pruned:
    runs: list[str] = field(default_factory=list)
    workspaces: int = 0
    caches: int = 0
    kept: list[str] = field(default_factory=list)
    """What was left because it holds undelivered work."""


def prune(ledger: Ledger, home: Path, *, older_than_s: float, force: bool) -> Pruned:
    """Prune the runs of the whole fleet, and the workspaces and caches of this host."""
    pruned = Pruned()
    freed: set[str] = set()
    needed: set[str] = set()
    busy: set[str] = set()
    for record in StoredRun.all(ledger):
        view = record.read()
        keys = {key for branch in view.branches for key in _keys(branch.branch.source)}
        if view.result.ended_at is None:
            busy |= keys
        elif time.time() - view.result.ended_at >= older_than_s:
            if not force and (what := _undelivered(view, home)):
                pruned.kept.append(f"run {record.id}: {what}")
            elif record.delete():
                pruned.runs.append(record.id)
                log_of(home, record.id).unlink(missing_ok=True)
                freed |= keys
                continue
        needed |= keys
    for key in freed - needed:
        BlobStore.of_repository(ledger, key).clear()
    _prune_disk(home, busy, pruned, force)
    return pruned


def _keys(source: Source) -> Iterator[str]:
    yield source.key
    for submodule in source.submodules.values():
        yield from _keys(submodule)


def _undelivered(view: RunView, home: Path) -> str | None:
    for branch in view.result.branches:
        in_users_hands = branch.delivered_in and not Path(branch.delivered_in).is_relative_to(home / "repos")
        if branch.head and not (branch.pushed or in_users_hands):
            return f"{branch.branch} is in no repository of yours"
    for name, work in view.work.items():
        if work.kept and not work.is_fetched:
            return f"the work of {name} has not landed, nor been fetched"
    return None


def _prune_disk(home: Path, busy: set[str], pruned: Pruned, force: bool) -> None:
    folders = sorted((home / "repos").glob("*"))
    in_use = False
    for workspace in (workspace for folder in folders for workspace in folder.glob("*-*") if workspace.is_dir()):
        try:
            with FileLock(workspace.with_suffix(".lock"), blocking=False):
                remove(workspace)
                pruned.workspaces += 1
        except Timeout:
            in_use = True
    for folder in folders:
        branches = Git.isolated(folder / "cache.git").maybe("for-each-ref", "--format=%(refname:short)", "refs/heads")
        if not force and (unique := [*map(str, folder.glob("kept/*")), *(branches or "").split()]):
            pruned.kept.append(f"cache {folder.name}: it holds {', '.join(unique)}")
        elif not in_use and folder.name not in busy:  # any workspace may borrow from it, as a submodule
            remove(folder)
            pruned.caches += 1
    if not in_use and not any((home / "scratch").glob("*")):
        remove(home / "caches")
    for left in (home / "scratch").glob("*"):
        with contextlib.suppress(FileNotFoundError):
            if time.time() - left.stat().st_mtime > SCRATCH_S:
                remove(left)
