"""Freeing disk and Redis. Work that is nowhere else goes only by force, and is named first."""

from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field
from pathlib import Path

from inspan_core.errors import InputError
from inspan_core.ledger.ended_run import EndedRun
from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.repository_store import expire_unneeded, stored_repositories
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.run.source import CACHE
from inspan_core.settings import log_of
from inspan_worker.storage.kept_work import KeptWork, kept_work
from inspan_worker.storage.spare import Spare, going_on_after, repository_folders, spares


@dataclass
class Pruned:
    runs: list[str] = field(default_factory=list)
    workspaces: int = 0
    caches: int = 0
    kept: list[str] = field(default_factory=list)
    """The undelivered work that stays. It is just what force would remove."""
    undelivered: list[str] = field(default_factory=list)
    """The undelivered work that force has removed."""


class Pruning:
    """A dry run finds the same and removes nothing. `warn` is given each piece of undelivered work before it goes."""

    def __init__(
        self,
        home: Path,
        *,
        force: bool = False,
        is_dry_run: bool = False,
        warn: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.pruned = Pruned()
        self._home = home
        self._force = force
        self._is_dry_run = is_dry_run
        self._warn = warn

    def prune_host(self) -> None:
        """Remove what is idle here. This needs no Redis, which may be waiting for room on the same disk."""
        self.remove_idle(self._remove_kept_work(self._kept_work()))

    def remove_idle(self, forced: Set[KeptWork] = frozenset()) -> None:
        for spare in spares(self._home):
            with going_on_after(spare.path), spare.if_idle() as is_idle:
                if is_idle and not (spare.kind == "cache" and set(kept_work(spare.path)) - forced):
                    self._remove_spare(spare)

    def prune_runs(self, ledger: Ledger, older_than_s: float) -> None:
        """Remove the fleet's runs that ended so long ago, and the bases that no run needs."""
        for run in EndedRun.before(ledger, ledger.now() - older_than_s):
            self._remove_run(run)
        if not self._is_dry_run:
            expire_unneeded(ledger, stored_repositories(ledger), 0)

    def prune_run(self, record: StoredRun, older_than_s: float) -> None:
        """Remove one run, with the work that this host has kept of it."""
        run = EndedRun.read(record)
        if not run and record.state() == "pruned":
            raise record.pruned()
        if not run:
            raise InputError(f"The run {record.id} is still going. `inspan cancel {record.id}` ends it.")
        if run.ended_at > record.ledger.now() - older_than_s:
            return
        delivered = {KeptWork.of_delivery(branch) for branch in run.view.result.branches}
        kept_here = [work for work in self._kept_work() if work.is_of(record.id) or work in delivered]
        if not self._remove_run(run) and self._force:
            raise InputError(f"The run {record.id} was changed just now, so it stays.")
        self._remove_kept_work(kept_here)
        if not self._is_dry_run:
            expire_unneeded(record.ledger, run.history_keys, 0)

    def _remove_run(self, run: EndedRun) -> bool:
        undelivered = [f"run {run.record.id}: {what}" for what in run.undelivered()]
        if not self._may_remove(undelivered):
            return False
        if not self._is_dry_run:
            if not run.delete():
                return False
            log_of(self._home, run.record.id).unlink(missing_ok=True)
        self.pruned.runs.append(run.record.id)
        self.pruned.undelivered += undelivered
        return True

    def _kept_work(self) -> list[KeptWork]:
        return [work for folder in repository_folders(self._home) for work in kept_work(folder)]

    def _remove_kept_work(self, works: Iterable[KeptWork]) -> set[KeptWork]:
        """Return those that a dry run has left, and a real one would not."""
        left = set()
        for work in works:
            if not self._may_remove([str(work)]):
                continue
            if self._is_dry_run:
                left.add(work)
            else:
                work.remove()
            self.pruned.undelivered.append(str(work))
        return left

    def _may_remove(self, undelivered: list[str]) -> bool:
        if not self._force:
            self.pruned.kept += undelivered
            return not undelivered
        for what in undelivered:
            self._warn(what)
        return True

    def _remove_spare(self, spare: Spare) -> None:
        has_cache = spare.kind == "cache" and (spare.path / CACHE).exists()
        if not self._is_dry_run:
            spare.remove()
        if spare.kind == "workspace":
            self.pruned.workspaces += 1
        elif has_cache:
            self.pruned.caches += 1
