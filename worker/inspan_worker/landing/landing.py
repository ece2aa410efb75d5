"""Landing: putting finished work on a branch, in batches, so that the branch's head is never red."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace

from inspan_core.errors import InspanError, UnfitError
from inspan_core.git import bundles
from inspan_core.git.commits import Commits
from inspan_core.git.git_cache import GitCache
from inspan_core.git.github import publish
from inspan_core.ledger.batch import Batch, QueuedWork, Verdicts
from inspan_core.run.outcome import Outcome
from inspan_worker.attempt.briefing import prompt
from inspan_worker.gates.clean_checkout import CleanCheckout
from inspan_worker.held_lease import HeldLease, Stop
from inspan_worker.process.shell import Red

MOST_TO_LEAVE_OUT_IN_TURN = 16

Stack = list[tuple[QueuedWork, str]]
"""Work with the commit that it becomes, each on top of the one before."""

log = logging.getLogger(__name__)


def land_all(hold: HeldLease, batch: Batch | None) -> None:
    """Serve one lane's merge queue until it is empty."""
    while batch:
        landing, most = Landing(hold, batch), 0
        try:
            {"waiting": landing.land_waiting, "held": landing.land_held, "publish": landing.push}[batch.line]()
        except Stop:
            log.info("Landing on %s is left to another worker", batch.lane.branch)
        except (InspanError, OSError) as error:
            log.warning("Landing on %s failed: %s", batch.lane.branch, error)
            outcome = Outcome("unfit" if isinstance(error, UnfitError) else "fail", f"it could not land: {error}")
            # The fault may be one entry's, or the batch's size: only work that fails alone is given up.
            most = len(batch.entries) // 2 if batch.line == "waiting" else 0
            for entry in batch.entries if not most else []:
                batch.reject(entry, outcome)
        batch = Batch.take(hold.lease, leaving=hold.stopped is not None)
        batch = replace(batch, entries=batch.entries[:most]) if batch and most and batch.line == "waiting" else batch


class Landing:
    def __init__(self, hold: HeldLease, batch: Batch) -> None:
        self.batch = batch
        self.head = batch.head
        self.cache = GitCache(hold.host.settings.home, batch.lane.source, hold.lease.record)
        self.commits = Commits(self.cache)
        self.judge = CleanCheckout(
            hold, self.cache, batch.lane, batch.terms, Verdicts(hold.lease.record, hold.lease.id), self._watch
        )
        self._testing: list[QueuedWork] = []
        self._reported = ("", 0.0)
        self.timeout_s = max((entry.spec.timeout or 0 for entry in batch.entries), default=None)

    def land_waiting(self) -> None:
        """Land all of the batch if it is green. Else find the first work that turns it red, and land what is before."""
        stack = self._stack(self.batch.entries)
        red = self._test(stack)
        green, bad = 0 if red else len(stack), len(stack)
        while red and bad - green > 1:
            middle = (green + bad) // 2
            if found := self._test(stack[:middle], first=red.command):
                bad, red = middle, found
            else:
                green = middle
        if self._land(stack[:green]) and red:
            self._send_back(*stack[green], red)

    def land_held(self) -> None:
        """No work here turns the branch green alone: try all of it together, then all but one."""
        held = self.batch.entries
        choices = [held] if len(held) > 1 else []
        if 2 < len(held) <= MOST_TO_LEAVE_OUT_IN_TURN:
            choices += [[entry for entry in held if entry is not left_out] for left_out in reversed(held)]
        for choice in choices:
            if (stack := self._stack(choice)) and not self._test(stack):
                self._land(stack)
                return
        for entry in held:
            self.batch.reject(entry, Outcome("again", entry.reason))

    def push(self) -> None:
        reading = self.batch.lease.record.read()
        branch = reading.result.branches[int(self.batch.lease.id) - 1]
        try:
            self.cache.require(self.head)
            publish(self.cache.online(), self.batch.lane.source.origin, reading, self.batch.lane, branch)
        except (InspanError, OSError) as error:
            branch.error = f"{branch.branch} was not pushed. {error}"
        self.batch.published(branch)

    def _watch(self, command: str) -> None:
        """Say what the batch waits for; and give it up if some of it is cancelled, which may be what hangs the gate."""
        shown, at = self._reported
        if command != shown or time.monotonic() - at > 1:
            self._reported = command, time.monotonic()
            doing = f"`{command}` runs on a batch of {len(self.batch.entries)}" if command != shown else None
            if not self.batch.report(self._testing, doing):
                raise Stop(Outcome("release"))

    def _stack(self, entries: Sequence[QueuedWork]) -> Stack:
        """Work that conflicts with other work of the batch is left for the next, when that has landed or gone."""
        self.cache.require(self.head, *(entry.work for entry in entries))
        stack: Stack = []
        for entry in entries:
            top = stack[-1][1] if stack else self.head
            if entry.parents == [top]:
                stack.append((entry, entry.work))
            elif not (merged := self.commits.merge(top, entry.work)).conflicts:
                parents = self.commits.independent([top, *entry.parents]) if entry.spec.needs else [top]
                stack.append((entry, self.commits.make(merged.tree, parents, entry.message)))
            elif not stack:
                reason = f"it conflicts with {self.batch.lane.branch} in {', '.join(merged.conflicts[:10])}"
                self.batch.reject(entry, Outcome("conflict", reason, prompt("moved")))
        return stack

    def _gates(self, stack: Stack) -> list[str]:
        """Without a gate for the whole job, only the gates of what has landed keep it from being broken."""
        gates = [gate for entry, _ in stack for gate in entry.spec.gates]
        if not all(entry.spec.job_verify for entry, _ in stack):
            gates += self.batch.landed_gates
        return list(dict.fromkeys(gates))

    def _test(self, stack: Stack, first: str = "") -> Red | None:
        self._testing = [entry for entry, _ in stack]
        gates = sorted(self._gates(stack), key=lambda gate: gate != first)
        return self.judge.first_red(stack[-1][1], gates, self.timeout_s) if gates else None

    def _land(self, stack: Stack) -> bool:
        if not stack:
            return True
        self._testing = []
        entry, head = stack[-1]
        bundle = b""
        if head != entry.work or stack[1:]:
            below = {self.head, *(parent for entry, _ in stack if entry.spec.needs for parent in entry.parents)}
            bundle = bundles.small(self.cache.git, [head], sorted(below))
        if landed := self.batch.land(self.head, stack, self._gates(stack), bundle):
            self.head = head
        return landed

    def _send_back(self, entry: QueuedWork, commit: str, red: Red) -> None:
        feedback = prompt("red-landing", command=red.command, output=red.output)
        if red.command == self.batch.terms.setup and self.judge.first_red(self.head, [], self.timeout_s):
            outcome = Outcome("unfit", f"setup failed: {red.summary}")
        elif red.command in entry.spec.shared_gates and self.judge.is_red(self.head, red.command, self.timeout_s):
            outcome = Outcome("hold", f"gate red on base: {red.summary}", feedback)
        elif commit == entry.work or self.commits.git.contains(entry.work, self.head):
            outcome = Outcome("again", f"gate red in a clean checkout: {red.summary}", feedback)
        else:
            outcome = Outcome("conflict", f"gate red together with other work: {red.summary}", feedback)
        self.batch.reject(entry, outcome, red.output)
