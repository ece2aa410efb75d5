"""A run that has ended, and what would be lost with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Self

from inspan_core.errors import InputError
from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.run_view import RunView
from inspan_core.ledger.stored_run import ALL_RUNS, StoredRun
from inspan_core.run.results import BranchResult
from inspan_core.run.source import CACHE


@dataclass(frozen=True)
class EndedRun:
    record: StoredRun
    view: RunView
    revision: int
    ended_at: float

    @classmethod
    def read(cls, record: StoredRun) -> Self | None:
        """Return None for a run that is going, or gone."""
        if not record.field("ended"):
            return None
        revision = int(record.field("revision") or 0)  # first, so that it is never newer than the view
        try:
            view = record.read()
        except InputError:  # another has just pruned it
            return None
        return cls(record, view, revision, view.result.ended_at) if view.result.ended_at else None

    @classmethod
    def before(cls, ledger: Ledger, moment: float) -> Iterator[Self]:
        """Yield those that had ended by then, and have not been changed since."""
        for run in ledger.redis.zrangebyscore(ALL_RUNS, "-inf", moment * 1000):
            ended = cls.read(StoredRun(ledger, run.decode()))
            if ended and ended.ended_at <= moment:
                yield ended

    @property
    def history_keys(self) -> set[str]:
        return {key for branch in self.view.branches for key in branch.branch.source.history_keys}

    def undelivered(self) -> Iterator[str]:
        """Name each piece of its work that is in no repository of the user's."""
        for branch in self.view.result.branches:
            if branch.head and not _is_delivered(branch):
                yield f"{branch.branch} is in no repository of yours"
        for name, work in self.view.work.items():
            if work.kept and not work.is_fetched:
                yield f"the work of {name} has not landed, nor been fetched"

    def is_delivered_by(self, moment: float) -> bool:
        """Where nothing has landed its answers are its work, and whoever waits for the run takes those."""
        if any(self.undelivered()):
            return False
        delivered_at = int(self.record.field("delivered") or 0) / 1000
        has_landed = any(branch.head for branch in self.view.branches)
        has_answers = any(result.state == "done" for result in self.view.result.workstreams)
        if has_answers and not has_landed and delivered_at < self.ended_at:
            return False
        return delivered_at <= moment

    def delete(self) -> bool:
        """Return False if it has been changed since it was read."""
        return self.record.delete(self.revision)


def _is_delivered(branch: BranchResult) -> bool:
    """A cache is no repository of the user's, on whichever host it is."""
    return branch.pushed or bool(branch.delivered_in and PurePath(branch.delivered_in).name != CACHE)
