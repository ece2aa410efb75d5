"""Passing on what the gates say of the base: to the user at once, to the agents, and to `check --gate`."""

from inspan_core.ledger.queue_store import QueueStore
from inspan_core.run.gate import Gate
from inspan_core.run.reason import Reason
from inspan_core.run.trial import BaseFinding
from inspan_worker.landing.planner.baseline import Baseline
from inspan_worker.landing.planner.queue import Queue
from inspan_worker.landing.verdicts import Verdicts


class BaseNews:
    def __init__(self, store: QueueStore, queue: Queue, verdicts: Verdicts) -> None:
        self._store = store
        self._batch = store.batch
        self._queue = queue
        self._baseline = Baseline(queue)
        self._verdicts = verdicts
        self._shared = {gate for gate, is_shared in queue.base_gates.items() if is_shared}
        self._shared.update(*(work.shared for work in queue.works.values()))

    def pass_on(self) -> bool:
        """Return whether work on the branch may go on."""
        if self._batch.is_only_base:
            if all(map(self._baseline.is_settled, self._queue.base_gates)):
                self._store.end_base_check(list(map(self._finding, self._queue.base_gates)))
            return True
        self._report()
        for gate in self._queue.base_gates:
            if not self._batch.is_stopped and self._baseline.of(gate) == "unfit" and (problem := self._problem(gate)):
                self._store.stop(problem)
                return False
        return True

    def _report(self) -> None:
        told, places, warnings = self._batch.red_base, [], []
        for gate in list(self._baseline.trials):
            reds = [trial for trial in self._baseline.reds(gate) if trial.number in self._verdicts.places]
            if not reds or self._problem(gate):
                continue
            place, is_green = self._verdicts.places[reds[0].number], self._baseline.of(gate) == "green"
            if is_green and reds[0].is_current and place in told:
                summary = self._verdicts.gate_run(reds[0]).summary
                warnings.append(Reason("flaky", f"The base is green after all, so its gate is flaky: {summary}"))
            if not is_green and (gate in self._shared or place in told):
                places.append(place)
            if place in places and place not in told:
                run = self._verdicts.gate_run(reds[0])
                text = f"{run.failed_label} is red on {self._batch.branch.name} itself:\n{run.output.rstrip()}"
                warnings.append(Reason("gate_red_on_base", text))
        green = [gate for gate in self._queue.base_gates if self._baseline.of(gate) == "green"]
        self._store.report_base(places, green, warnings)

    def _problem(self, gate: Gate) -> Reason | None:
        reds = self._baseline.reds(gate)
        if not reds or not reds[-1].failure or self._baseline.of(gate) == "green":
            return None
        return reds[-1].failure.reason

    def _finding(self, gate: Gate) -> BaseFinding:
        trial, problem = self._baseline.trials[gate][-1], self._problem(gate)
        run = self._verdicts.gate_run(trial) if trial.number in self._verdicts.places else None
        return BaseFinding(
            branch=self._batch.branch.name,
            gate=gate.from_root,
            status=trial.failure.status if trial.failure else "green",
            is_shared=self._queue.base_gates[gate],
            seconds=run.seconds if run else 0,
            output=run.output if run else "",
            problem=problem.text if problem else None,
        )
