"""Setup and gates in an agent's own workspace. They give quick feedback; only landing makes work `verified`."""

from collections.abc import Sequence
from dataclasses import dataclass

from inspan_core.ledger.gate_runs import GateRuns
from inspan_core.run.gate import Gate
from inspan_core.run.gate_run import GateRun
from inspan_core.run.outcome import Outcome
from inspan_worker.attempt.attempt_log import AttemptLog
from inspan_worker.attempt.briefing import prompt
from inspan_worker.attempt.commit_hooks import CommitHooks
from inspan_worker.attempt.hook_runner import HookRunner
from inspan_worker.attempt.working_copy import WorkingCopy
from inspan_worker.gates import outcomes
from inspan_worker.gates.clean_checkout import CleanCheckout
from inspan_worker.gates.gate_runner import GateRunner
from inspan_worker.gates.programs import missing_program, setup_advice
from inspan_worker.held_lease import Stop
from inspan_worker.process.bash import require_bash_for
from inspan_worker.process.folders import is_unwritten


@dataclass(frozen=True)
class AttemptGates:
    runner: GateRunner
    clean_checkout: CleanCheckout | None
    working_copy: WorkingCopy | None
    log: AttemptLog

    def set_up(self, folders: Sequence[str]) -> None:
        if self.runner.setup:
            self.log.announce(self.runner.setup)
        if failed := self.runner.set_up(self._tree, folders):
            self._keep(failed, is_blamed=False)
            self.log.write("output", failed.output)
            # Earlier work may have broken setup, and then the agent can mend that.
            if not self.working_copy or self.working_copy.is_empty:
                raise Stop(outcomes.setup_failed(failed))
        if self.working_copy:
            self.working_copy.begin(self.runner.shell.outside)

    def require_programs(self, gates: Sequence[Gate], task: str) -> None:
        """Refuse a gate whose program is missing, before a model is paid to work towards it."""
        require_bash_for(gate.command for gate in gates)
        for gate in gates:
            if is_unwritten(self.runner.shell.root, gate.dir):
                continue
            guard = self.runner.shell.guard_in(gate.dir)
            if program := self.runner.held.wait(missing_program(guard, gate.command, task)):
                problem = f"{program} was not found."
                self._keep(self.runner.not_started(self._tree, gate, problem), is_blamed=False)
                text = f"the gate {gate.label} cannot run: {problem} {setup_advice(guard.cwd)}"
                raise Stop(Outcome.of("unfit", "gate_cannot_run", text))

    def run_hooks(self) -> Outcome | None:
        assert self.working_copy
        hooks = HookRunner(self.runner, self.working_copy, self.log)
        return CommitHooks(hooks, self.working_copy, self.log).objection()

    def check(self, gate: Gate, *, may_be_red_on_base: bool) -> Outcome | None:
        """Return what follows if the gate fails."""
        if self.working_copy:
            self.working_copy.show_committed()
        self.log.announce(gate.from_root)
        run = self.runner.run(self._tree, gate)
        self._keep(run, is_blamed=not run.is_green)
        self.log.write("output", run.output)
        if run.is_green:
            return None
        feedback = prompt("red", gate=gate.label, output=run.output)
        if may_be_red_on_base and self._is_red_on_base(gate):
            return outcomes.red_on_base(run, feedback)
        return outcomes.red(run, feedback)

    @property
    def _tree(self) -> str:
        return self.working_copy.tree if self.working_copy else ""

    def _is_red_on_base(self, gate: Gate) -> bool:
        assert self.clean_checkout and self.working_copy
        return self.clean_checkout.is_red(self.working_copy.head, gate)

    def _keep(self, run: GateRun, *, is_blamed: bool) -> None:
        GateRuns(self.runner.held.lease).add_from_attempt(run, is_blamed=is_blamed)
