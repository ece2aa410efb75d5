"""One look at a run's pull requests, and the change to the run that follows from it."""

import contextlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol, TypeVar

from inspan.changes.change import Change
from inspan.changes.chores import open_chores
from inspan.changes.local_copy import LocalCopy
from inspan.changes.making import MadeChange
from inspan.changes.syncing import sync
from inspan.revise.blame import Blame
from inspan.revise.feedback import Feedback, FeedbackReader
from inspan.revise.given_feedback import GivenFeedback, causes_given, given_in
from inspan.revise.giving import able_workstreams, give
from inspan.revise.live_pull_request import LivePullRequest
from inspan.revise.writers import Writers
from inspan.staffing import Staffing
from inspan_core.ledger.outline import Outline
from inspan_core.ledger.stored_run import StoredRun

Planned = TypeVar("Planned")
Pulls = Mapping[int, LivePullRequest]
"""By the number of the run's branch."""


class ChangeableRun(Protocol):
    record: StoredRun
    staffing: Staffing

    def change(self, plan: Callable[[Change], Planned], *, detach: bool = False) -> MadeChange[Planned]: ...


class NothingToChange(Exception):
    """Raised by a plan, it leaves the run untouched."""


class Reviser:
    def __init__(self, run: ChangeableRun, home: Path, say: Callable[[str], None]) -> None:
        self._run = run
        self._record = run.record
        self._home = home
        self._say = say
        self._said: set[str] = set()
        self._writers = Writers(self._say_once)

    def pull_requests(self) -> Pulls:
        pulls = {}
        for view in self._record.read([]).branches:
            if url := view.result.pull_request:
                git = LocalCopy(view.branch, self._record.blobs, self._home).git
                pulls[view.number] = LivePullRequest.read(git, url)
        return pulls

    def feedback(self, pulls: Pulls) -> dict[int, list[Feedback]]:
        """Return what is new, for each branch that has any."""
        outline, given, found = Outline.read(self._record), given_in(self._record.memos()), {}
        for number, pull in pulls.items():
            view = outline.view.branches[number - 1]
            copy = LocalCopy(view.branch, self._record.blobs, self._home)
            copy.destination.bring(view.head or view.branch.start)
            blame = Blame(copy.git, self._record.id, view.branch.start, able_workstreams(outline, number))
            reader = FeedbackReader(pull, blame, copy, causes_given(given, pull.url), self._say_once)
            if new := [*reader.checks(str(view.result.head)), *reader.threads(self._writers)]:
                found[number] = new
        return found

    def give(self, pulls: Pulls, found: Mapping[int, list[Feedback]], *, detach: bool) -> list[GivenFeedback]:
        def plan(change: Change) -> list[GivenFeedback]:
            given = [item for number, new in found.items() for item in give(change, pulls[number], number, new)]
            if not given:  # another client was first
                raise NothingToChange
            return given

        try:
            made = self._run.change(plan, detach=detach)
        except NothingToChange:
            return []
        for line in [*made.notices, *(f"{item.workstream} gets {item.title}." for item in made.planned)]:
            self._say(line)
        if left := sum(map(len, found.values())) - len(made.planned):
            self._say(f"{left} more will be looked at in the next round.")
        return made.planned

    def sync(self, pulls: Pulls) -> bool:
        """Return whether a base had moved."""

        def plan(change: Change) -> None:
            numbers = [number for number in pulls if not self._has_open_merge(change, number)]
            sync(change, numbers)
            moved = [number for number in numbers if change.branches[number].merges]
            # A base also moves when the pull request is merged, which may have happened since it was read.
            now = [LivePullRequest.read(change.branches[number].copy.git, pulls[number].url) for number in moved]
            if not now or any(pull.state != "open" for pull in now):
                raise NothingToChange

        with contextlib.suppress(NothingToChange):
            for notice in self._run.change(plan).notices:
                self._say(notice)
            return True
        return False

    def is_budget_spent(self) -> bool:
        budget = self._record.field("budget")
        return bool(budget) and float(self._record.field("cost") or 0) >= float(budget)

    def _has_open_merge(self, change: Change, number: int) -> bool:
        """To sync would try one that has failed again, and pay for that at every look."""
        chores = open_chores(change, change.branches[number], "merge")
        for chore in chores:
            if chore.state in ("failed", "cancelled"):
                self._say_once(f"It does not sync until {chore.id} is done: inspan retry {self._record.id} {chore.id}")
        return bool(chores)

    def _say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._say(text)
