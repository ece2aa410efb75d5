"""Work on a red base. Each is tried by itself; what stays red is held, and in the end tried together."""

from collections.abc import Iterator
from dataclasses import replace

from inspan_worker.landing.planner.baseline import Baseline
from inspan_worker.landing.planner.decision import Rejection, Wish
from inspan_worker.landing.planner.evidence import QueueEvidence
from inspan_worker.landing.planner.queue import Queue, Trial, Works

MOST_TO_LEAVE_OUT_IN_TURN = 16
OTHER_BRANCH_LOOK_S = 1


class HeldWork:
    def __init__(self, queue: Queue, baseline: Baseline, evidence: QueueEvidence) -> None:
        self._queue = queue
        self._baseline = baseline
        self._evidence = evidence
        held = queue.in_order(evidence.held)
        self.red_gates = list(dict.fromkeys(gate for name in held for gate in baseline.red_gates(queue.works[name])))
        is_all_held = bool(held) and not queue.has_agents and len(held) == len(queue.works)
        self._is_last_chance = is_all_held and not queue.waits_for_other_branch
        self.again_s = OTHER_BRANCH_LOOK_S if is_all_held and queue.waits_for_other_branch else None
        self._together = tuple(name for name in held if name not in queue.apart)

    def wishes(self) -> Iterator[Wish]:
        evidence = self._evidence
        for name in self._queue.in_order(evidence.on_red_base - evidence.held.keys() - evidence.accused.keys()):
            trials = self._trials_of((name,))
            if all(trial.state == "red" for trial in trials):
                yield replace(self._wish((name,)), is_careful=bool(trials))
        if not self._is_last_chance:
            return
        for gate in self.red_gates:
            if not self._baseline.is_of_this_head(gate):
                yield from self._baseline.wish(gate)
        for works in self._untried():
            if not any(trial.is_open for trial in self._trials_of(works)):
                yield replace(self._wish(works), is_careful=bool(self._trials_of(works)))

    def rejections(self) -> list[Rejection]:
        """While some of it has yet to mend the head, the rest stays held."""
        if not self._is_last_chance or self._untried() or not all(map(self._baseline.is_of_this_head, self.red_gates)):
            return []
        menders = [name for name in self._together if self._queue.works[name].has_to_mend]
        return [Rejection(name, "base", self._evidence.held[name]) for name in menders or self._together]

    def _untried(self) -> list[Works]:
        """All of it has to be red twice. Where mending the base is the job, all but one is tried too."""
        reds = [trial for trial in self._trials_of(self._together) if trial.state == "red"]
        if len(reds) < 2 or all(trial.was_crowded for trial in reds):
            return [self._together]
        if not (self._queue.fixes_red_base and 2 < len(self._together) <= MOST_TO_LEAVE_OUT_IN_TURN):
            return []
        fewer = [tuple(name for name in self._together if name != left_out) for left_out in reversed(self._together)]
        return [works for works in fewer if not any(trial.state == "red" for trial in self._trials_of(works))]

    def _trials_of(self, works: Works) -> list[Trial]:
        trials = self._queue.trials
        return [
            trial for trial in trials if trial.works == works and trial.is_current and trial.purpose != "as_written"
        ]

    def _wish(self, works: Works) -> Wish:
        """The red gates come last, so that work hears of a fault of its own."""
        gates = sorted(self._queue.gates_for(works), key=lambda gate: self._baseline.of(gate) == "red")
        return Wish("part", works, tuple(gates))
