"""What each gate says of the head, with no waiting work on it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from inspan_core.run.gate import Gate
from inspan_worker.landing.planner.decision import Wish
from inspan_worker.landing.planner.queue import Queue, Trial, WaitingWork

Standing = Literal[
    "unknown",
    "green",
    "doubtful",  # red once
    "red",  # it stays so, wherever the head goes, until the gate has been green
    "unfit",  # red in a way that no work could mend
    "unknowable",  # only faults came of asking
]


class Baseline:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self.trials: defaultdict[Gate, list[Trial]] = defaultdict(list)
        for trial in queue.trials:
            if trial.purpose == "base":
                self.trials[trial.gates[0]].append(trial)
        self._standings = {gate: self._judge(gate) for gate in {*self.trials, *queue.head_gates}}

    def of(self, gate: Gate | None) -> Standing:
        return self._standings.get(gate, "unknown") if gate else "unknown"

    def reds(self, gate: Gate) -> list[Trial]:
        return [trial for trial in self.trials[gate] if trial.state == "red"]

    def red_gates(self, work: WaitingWork) -> list[Gate]:
        """Return the gates that would be red with this work, whatever it is like, unless it mends them."""
        return [gate for gate in work.gates if gate in work.shared and self.of(gate) in ("red", "unfit")]

    def fails_alike(self, red: Trial) -> bool:
        """Whether a trial's first failure is that of the base."""
        signs = {trial.failure.sign for trial in self.reds(red.failed_gate) if trial.failure} if red.failed_gate else ()
        return red.failure is not None and red.failure.sign in signs

    def is_in_doubt(self, work: WaitingWork) -> bool:
        return any(self.of(gate) == "doubtful" for gate in work.shared)

    def is_settled(self, gate: Gate) -> bool:
        """A gate that only one workstream has may well be red on the base, so nobody needs to be sure of that."""
        if self.of(gate) == "doubtful" and not self._queue.base_gates.get(gate, True):
            failure = self.reds(gate)[-1].failure
            return failure is not None and failure.code is None
        return self.of(gate) not in ("unknown", "doubtful")

    def is_of_this_head(self, gate: Gate) -> bool:
        return any(trial.is_current for trial in self.reds(gate))

    def wish(self, gate: Gate, *, can_wait: bool = False) -> Iterator[Wish]:
        if not any(trial.is_open for trial in self.trials[gate]):
            is_second = self.of(gate) == "doubtful"
            yield Wish("base", (), (gate,), is_careful=is_second, can_wait=can_wait and not is_second)

    def outdated(self) -> list[Trial]:
        """Return the trials that say nothing any more: the head has moved, and what was red there may be mended."""
        found = []
        for gate, trials in self.trials.items():
            stale = [trial for trial in trials if not trial.is_current]
            found += [trial for trial in stale if trial.state == "green" or self.of(gate) == "green"]
            if self.of(gate) == "green" and any(trial.state == "red" for trial in stale):
                found += [trial for trial in self._queue.trials if trial.works and _suffered_from(trial, gate)]
        return list({trial.number: trial for trial in found}.values())

    def _judge(self, gate: Gate) -> Standing:
        is_green = any(trial.is_current and trial.state == "green" for trial in self.trials[gate])
        if is_green or gate in self._queue.head_gates:
            return "green"
        reds = self.reds(gate)
        if not reds:
            return "unknown"
        failure = reds[-1].failure
        if len(reds) == 1 or all(trial.was_crowded for trial in reds) or not failure:
            return "doubtful"
        if failure.status == "fault":
            return "unknowable"
        return "unfit" if failure.code else "red"


def _suffered_from(trial: Trial, gate: Gate) -> bool:
    return gate in trial.gates and not trial.is_current and trial.state != "green"
