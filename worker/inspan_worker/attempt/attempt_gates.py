"""Setup in an agent's own workspace, and the gates of a workstream that has nothing to land."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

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
from inspan_worker.gates.gate_runner import GateRunner
from inspan_worker.gates.programs import missing_program, setup_advice
from inspan_worker.held_lease import Stop
from inspan_worker.process.bash import require_bash_for
from inspan_worker.process.folders import is_unwritten

ASK_S = 0.2


@dataclass(frozen=True)
class AttemptGates:
    runner: GateRunner
    gate_timeout_s: float | None
    working_copy: WorkingCopy | None
    log: AttemptLog

    def set_up(self, folders: Sequence[str]) -> None:
        if self.runner.setup:
            self.log.announce(self.runner.setup)
        if failed := self.runner.set_up(self._tree, folders):
            self._keep(failed, is_blamed=False)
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

    def check(self, gates: Sequence[Gate]) -> Outcome | None:
        """Return what follows if a gate fails twice."""
        if self.working_copy:
            self.working_copy.show_committed()
        self._wait_for_slot()
        runner = replace(self.runner, timeout_s=self.gate_timeout_s or self.runner.timeout_s)
        for gate in gates:
            self.log.announce(gate.from_root)
            first = runner.run(self._tree, gate)
            self._keep(first, is_blamed=not first.is_green)
            if first.is_green:
                continue
            if first.status != "red" or not (second := runner.run(self._tree, gate)).is_green:
                return outcomes.red(first, prompt("red", gate=gate.label, output=first.output))
            self._keep(second, is_blamed=False)
            self.log.survive(outcomes.flaky(first))
        return None

    def _wait_for_slot(self) -> None:
        while not GateRuns(self.runner.held.lease).ask_for_slot():
            self.log.doing("its gate waits for one of the job's `gate_slots`")
            self.log.flush()
            self.runner.held.wait(asyncio.sleep(ASK_S))

    @property
    def _tree(self) -> str:
        return self.working_copy.tree if self.working_copy else ""

    def _keep(self, run: GateRun, *, is_blamed: bool) -> None:
        GateRuns(self.runner.held.lease).add_from_attempt(run, is_blamed=is_blamed)
