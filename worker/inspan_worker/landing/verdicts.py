"""What the planner has found, in words: for the ledger, for agents and for the user."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from inspan_core.ledger.batch import Batch
from inspan_core.ledger.gate_runs import GateRuns
from inspan_core.ledger.queue_store import Blamed, Flake
from inspan_core.run.gate_run import GateRun
from inspan_core.run.outcome import Outcome, Verdict
from inspan_core.run.reason import Reason
from inspan_worker import prompts
from inspan_worker.gates import outcomes
from inspan_worker.landing.planner.decision import Rejection
from inspan_worker.landing.planner.queue import Trial
from inspan_worker.landing.stacking import Conflict
from inspan_worker.prompts import some

UNFIT_CODES = ("unfit", "disk_full", "host_exhausted", "rebuilt", "setup_failed", "gate_cannot_run")

prompt = partial(prompts.fill, Path(__file__).parent / "prompts")


class Verdicts:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._has_landed = batch.head != batch.branch.start
        self.places = {trial.number: trial.place for trial in batch.trials if trial.place is not None}
        """Of each trial's last gate run."""

    def gate_run(self, trial: Trial) -> GateRun:
        return GateRuns(self._batch.lease).at(self.places[trial.number])

    def of_conflict(self, conflict: Conflict) -> Outcome:
        text = f"it conflicts with {self._batch.branch.name} in {some(conflict.paths)}"
        return Outcome.of("repair", "conflict", text, prompt("moved"))

    def of_rejection(self, rejection: Rejection) -> tuple[Outcome, Blamed | None]:
        failure = rejection.trial.failure
        if rejection.cause in ("fault", "unfit") and failure and failure.reason:
            verdict: Verdict = "unfit" if failure.code in UNFIT_CODES else "fail"
            return Outcome(verdict, failure.reason, work_stands=True), None
        run = self.gate_run(rejection.trial)
        feedback = prompt("red-landing", gate=run.failed_label, output=run.output)
        if rejection.cause == "own":
            outcome = outcomes.red(run, feedback)
        elif rejection.cause == "together":
            outcome = _red_together(run, feedback)
        else:
            outcome = self._on_red_base(rejection.work, run, feedback)
        return outcome, Blamed(self.places[rejection.trial.number], run.output, rejection.trial.sign)

    def why_held(self, trial: Trial) -> Reason:
        text = f"it is held until other work mends the base, where {self.gate_run(trial).failed_label} is red too"
        return Reason("gate_red_on_base", text)

    def flake(self, trial: Trial) -> Flake:
        run = self.gate_run(trial)
        return Flake(trial.number, outcomes.flaky(run), run.output)

    def _on_red_base(self, name: str, run: GateRun, feedback: str) -> Outcome:
        if any(work.has_to_mend for work in self._batch.queued if work.spec.id == name):
            return outcomes.red(run, feedback)
        if run.gate in self._batch.landed_gates and run.gate not in self._batch.head_gates and self._has_landed:
            # It was green, until work landed that it did not judge.
            return replace(_red_together(run, feedback), verdict="again")
        if self._batch.settings.red_base == "fix":
            return Outcome.of("again", "gate_red_on_base", f"gate red on base: {run.summary}", feedback)
        return outcomes.red_on_base(run.summary, feedback)


def _red_together(run: GateRun, feedback: str) -> Outcome:
    return Outcome.of("repair", "gate_red_together", f"gate red together with other work: {run.summary}", feedback)
