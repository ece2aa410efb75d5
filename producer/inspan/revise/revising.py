"""`revise` from start to end: one round, or a watch."""

import time
from collections.abc import Callable
from pathlib import Path

from inspan.revise.given_feedback import GivenFeedback
from inspan.revise.pace import quiet_wait_s
from inspan.revise.reviser import ChangeableRun, Pulls, Reviser
from inspan.revise.revision import Ending, Revision
from inspan_core.errors import InputError
from inspan_core.git.git import GitError
from inspan_core.github.gh import GitHubError, GitHubLimitError
from inspan_core.ledger.ledger import Unreachable
from inspan_core.run.results import RunResult

ROUNDS = 10
MOST_FAILING_S = 3600
"""A watch ends with an error that has lasted this long."""


class Revising:
    def __init__(
        self, run: ChangeableRun, home: Path, say: Callable[[str], None], finish: Callable[[], RunResult]
    ) -> None:
        """`finish` waits for the run to end and delivers it, which posts the answers that are due."""
        self._record = run.record
        self._staffing = run.staffing
        self._reviser = Reviser(run, home, say)
        self._say = say
        self._finish = finish
        self._given: list[GivenFeedback] = []
        self._rounds = 0
        self._delivered: RunResult | None = None
        self._open: Pulls = {}
        self._quiet_looks = 0

    def revise(self, *, watch: bool, rounds: int | None, detach: bool) -> Revision:
        if watch and detach:
            raise InputError("--watch stays with the pull request, and --detach leaves it. Choose one.")
        if rounds is not None and not watch:
            raise InputError("--rounds is for --watch. Without that there is one round.")
        if rounds is not None and rounds < 1:
            raise InputError(f"--rounds is at least 1, not {rounds}.")
        return self._watch(rounds or ROUNDS) if watch else self._once(detach=detach)

    def _once(self, *, detach: bool) -> Revision:
        self._require_pull_request(may_wait=not detach)
        ending = self._look()
        if not ending:
            if not (found := self._reviser.feedback(self._open)):
                self._say("There is no new failed check or review comment.")
            elif self._reviser.is_budget_spent():
                ending = self._budget_is_spent()
            else:
                self._count(self._reviser.give(self._open, found, detach=detach))
        if self._delivered and (self._given or detach):  # or the result tells of it
            self._tell_of(self._delivered)
        if not detach:
            self._deliver()
        return self._revision(ending)

    def _watch(self, most_rounds: int) -> Revision:
        self._require_pull_request(may_wait=True)
        if self._delivered:
            self._tell_of(self._delivered)
        worked_at = time.monotonic()
        while True:
            try:
                if ending := self._watch_once(most_rounds):
                    return self._revision(ending)
            except (GitHubError, GitError, *Unreachable) as error:
                wait_s = self._ride_out(error, time.monotonic() - worked_at)
            else:
                worked_at, wait_s = time.monotonic(), quiet_wait_s(self._quiet_looks, len(self._open))
            self._quiet_looks += 1
            time.sleep(wait_s)

    def _watch_once(self, most_rounds: int) -> Ending | None:
        if ending := self._look():
            return ending
        if self._reviser.is_budget_spent():
            return self._budget_is_spent()
        if found := self._reviser.feedback(self._open):
            self._count(self._reviser.give(self._open, found, detach=False))
        has_synced = not found and self._reviser.sync(self._open)
        if found or has_synced:
            self._quiet_looks = 0
        before, result = self._delivered, self._deliver()
        if result is not before:
            self._tell_of(result)
        if result.state == "cancelled" and not (before and before.ended_at == result.ended_at):
            return "cancelled"
        if self._rounds >= most_rounds:
            self._say(f"That was round {self._rounds}, the last that --rounds allows.")
            return "rounds"
        if not self._quiet_looks:
            urls = ", ".join(pull.url for pull in self._open.values())
            self._say(f"Waiting for a failed check, a review comment, a moved base or the merge of {urls}")
        return None

    def _ride_out(self, error: Exception, failing_s: float) -> float:
        """Return how long to wait before the next look."""
        wait_s = quiet_wait_s(self._quiet_looks, len(self._open))
        if isinstance(error, GitHubLimitError):
            wait_s = max(wait_s, error.wait_s)
        elif failing_s > MOST_FAILING_S:
            raise error
        elif isinstance(error, Unreachable):
            self._staffing.ride_out_outage()
        self._say(f"Looking again in {wait_s:.0f} s, after this: {error}")
        return wait_s

    def _require_pull_request(self, *, may_wait: bool) -> None:
        """What an earlier command has left is delivered first, so that its answers come before new work."""
        view, run = self._record.read([]), self._record.id
        has_one = any(branch.result.pull_request for branch in view.branches)
        if not (view.pr or has_one):
            raise InputError(f"The run {run} has no pull request. To open one, run its job again with --pr.")
        if view.result.state != "running" or (may_wait and not has_one):
            branches = self._deliver().branches
        else:
            branches = view.result.branches
        if not any(branch.pull_request for branch in branches):
            why = next((branch.error for branch in branches if branch.error), f"See `inspan status {run}`.")
            raise InputError(f"The run {run} has no pull request yet. {why}")

    def _look(self) -> Ending | None:
        pulls = self._reviser.pull_requests()
        self._open = {number: pull for number, pull in pulls.items() if pull.state == "open"}
        if self._open:
            return None
        for pull in pulls.values():
            self._say(f"{pull.url} is {pull.state}.")
        return "merged" if all(pull.state == "merged" for pull in pulls.values()) else "closed"

    def _count(self, given: list[GivenFeedback]) -> None:
        self._given += given
        self._rounds += bool(given)

    def _budget_is_spent(self) -> Ending:
        self._say(f"The run's budget is spent. To raise it: inspan retry {self._record.id} --budget USD")
        return "budget_spent"

    def _deliver(self) -> RunResult:
        """Unless that has been done, and nothing has happened since."""
        last = self._delivered
        if not last or _has_error(last) or last.ended_at != self._record.read([]).result.ended_at:
            self._delivered = last = self._finish()
        return last

    def _tell_of(self, delivered: RunResult) -> None:
        for branch in delivered.branches:
            for line in filter(None, (branch.note, branch.error)):
                self._say(line)

    def _revision(self, ending: Ending | None) -> Revision:
        now, last = self._record.read().result, self._delivered
        return Revision(last if last and last.ended_at == now.ended_at else now, self._given, self._rounds, ending)


def _has_error(result: RunResult) -> bool:
    return any(branch.error for branch in result.branches)
