"""Landing one batch."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from inspan_core.errors import InspanError
from inspan_core.git import bundles
from inspan_core.git.commits import Commits
from inspan_core.git.git_cache import GitCache
from inspan_core.git.github import publish
from inspan_core.ledger.batch import Batch, QueuedWork
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.run.gate import Gate
from inspan_core.run.gate_run import GateRun
from inspan_core.run.outcome import Outcome
from inspan_worker import prompts
from inspan_worker.gates import outcomes
from inspan_worker.gates.clean_checkout import CleanCheckout
from inspan_worker.held_lease import HeldLease, Stop
from inspan_worker.landing import planner
from inspan_worker.landing.merging import Stack, stack_up
from inspan_worker.process.host import Host

REPORT_S = 1
MOST_PATHS_NAMED = 10

prompt = partial(prompts.fill, Path(__file__).parent / "prompts")


class Landing:
    def __init__(self, host: Host, held: HeldLease, batch: Batch) -> None:
        self._batch = batch
        self._head = batch.head
        self._run = StoredRun(held.lease.ledger, held.lease.run)
        self._cache = GitCache(host.settings.home, batch.branch.source, self._run.blobs)
        self._commits = Commits(self._cache)
        timeout_s = max((work.spec.timeout or 0 for work in batch.queued), default=None)
        self._checkout = CleanCheckout(host, held, self._cache, batch.branch, batch.settings, timeout_s, self._watch)
        self._on_trial: list[QueuedWork] = []
        self._reported_command, self._reported_at = "", 0.0

    def land_waiting(self) -> None:
        """Land all of the batch if it is green. Else find the first work that turns it red, and land what is before."""
        stack = self._stack(self._batch.queued)

        def test(count: int, latest_failure: GateRun | None) -> GateRun | None:
            return self._test(stack[:count], first=latest_failure.gate if latest_failure else None)

        green, failure = planner.bisect(len(stack), test)
        has_landed = self._land(stack[:green])
        if failure and has_landed:
            culprit, commit = stack[green]
            self._batch.send_back(culprit, self._outcome(culprit, commit, failure), failure)

    def land_held(self) -> None:
        for combination in planner.combinations(self._batch.queued):
            stack = self._stack(combination)
            if stack and not self._test(stack):
                self._land(stack)
                return
        for work in self._batch.queued:
            self._batch.send_back(work, Outcome("again", work.reason))

    def push(self) -> None:
        view = self._run.read()
        branch = view.branches[int(self._batch.lease.id) - 1]
        try:
            self._cache.require(self._head)
            publish(self._cache.online(), branch.branch.source.origin, view, branch)
        except (InspanError, OSError) as error:
            branch.result.error = f"{branch.branch.name} was not pushed. {error}"
        self._batch.record_push(branch.result)

    def _stack(self, queued: Sequence[QueuedWork]) -> Stack:
        """Work that conflicts with the head goes to be repaired."""
        self._cache.require(self._head, *(work.commit for work in queued))
        stacked = stack_up(self._commits, self._head, queued)
        for work, paths in stacked.conflicts:
            text = f"it conflicts with {self._batch.branch.name} in {', '.join(paths[:MOST_PATHS_NAMED])}"
            self._batch.send_back(work, Outcome.of("repair", "conflict", text, prompt("moved")))
        return stacked.stack

    def _gates(self, stack: Stack) -> list[Gate]:
        """Without a gate for the whole job, only the gates of what has landed keep it from being broken."""
        gates = [gate for work, _ in stack for gate in work.spec.gates]
        if not all(work.spec.job_verify for work, _ in stack):
            gates += self._batch.landed_gates
        return list(dict.fromkeys(gates))

    def _test(self, stack: Stack, first: Gate | None = None) -> GateRun | None:
        """Return the first gate run that fails. The gate `first` is the likeliest to."""
        gates = sorted(self._gates(stack), key=lambda gate: gate != first)
        if not gates:
            return None
        self._on_trial = [work for work, _ in stack]
        _, top = stack[-1]
        return self._checkout.first_failure(top, gates)

    def _land(self, stack: Stack) -> bool:
        """Return False if some of the work has been cancelled meanwhile."""
        if not stack:
            return True
        self._on_trial = []
        has_landed = self._batch.land(self._head, stack, self._gates(stack), self._bundle(stack))
        if has_landed:
            _, self._head = stack[-1]
        return has_landed

    def _bundle(self, stack: Stack) -> bytes | None:
        """Work that lands alone and unchanged has its bundle in the ledger already."""
        last, top = stack[-1]
        if len(stack) == 1 and top == last.commit:
            return None
        below = {self._head}
        for work, _ in stack:
            if work.spec.needs:
                below.update(work.parents)
        return bundles.small(self._cache.git, [top], sorted(below))

    def _outcome(self, work: QueuedWork, commit: str, failure: GateRun) -> Outcome:
        """Decide whose fault a failure is: the machine's, the branch's, this work's, or that of the two together."""
        feedback = prompt("red-landing", gate=failure.failed_label, output=failure.output)
        if failure.status == "setup_failed":
            if self._checkout.fails_setup(self._head, failure.dir):
                return outcomes.setup_failed(failure)
        elif work.spec.shares(failure.gate) and self._checkout.is_red(self._head, failure.gate):
            return outcomes.red_on_base(failure, feedback)
        if commit == work.commit or self._commits.git.contains(work.commit, self._head):
            return outcomes.red(failure, feedback, is_clean=True)
        return outcomes.red_together(failure, feedback)

    def _watch(self, command: str) -> None:
        """Say what the batch waits for; and give it up if some of it is cancelled, which may be what hangs the gate."""
        is_new = command != self._reported_command
        if not is_new and time.monotonic() - self._reported_at < REPORT_S:
            return
        self._reported_command, self._reported_at = command, time.monotonic()
        doing = f"`{command}` runs on a batch of {len(self._batch.queued)}" if is_new else None
        if not self._batch.report(self._on_trial, doing):
            raise Stop(Outcome.of("release", "cancelled", "some of the batch was cancelled"))
