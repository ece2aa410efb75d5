"""Setup and gates that an attempt runs itself: in its agent's workspace, or in a clean checkout."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from inspan_core.git.commits import Commits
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
from inspan_worker.gates.time_limit import longest_s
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
    clean_commit: str = ""
    """What a clean checkout has. There is no working copy then."""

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
        for gate in gates:
            first = self._run(gate, is_careful=False)
            self._keep(first, is_blamed=not first.is_green)
            if first.is_green:
                continue
            if first.status != "red" or not (second := self._run_again(gate)).is_green:
                return self._red(first)
            self._keep(second, is_blamed=False)
            self.log.survive(outcomes.flaky(first))
        return None

    def set_up_and_check(self, gate: Gate) -> Outcome | None:
        """For a clean checkout. A gate that has been green on its tree is not run again."""
        if self._gate_runs.known("green", self._tree, [gate], self.runner.setup):
            return None
        if failed := self.runner.set_up(self._tree, [gate.dir]):
            return self._red(failed)
        return self.check([gate])

    def _run_again(self, gate: Gate) -> GateRun:
        """It runs alone, since it may have met another gate run at a port or a database."""
        workspace = self.runner.shell.workspace
        if self.clean_commit and workspace:  # or the first run could have prepared the second
            workspace.reset(self.clean_commit, self.clean_commit)
            if failed := self.runner.set_up(self._tree, [gate.dir]):
                return failed
        return self._run(gate, is_careful=True)

    def _run(self, gate: Gate, *, is_careful: bool) -> GateRun:
        self._wait_for_slot(is_careful=is_careful)
        self.log.announce(gate.from_root)
        timeout_s = self.gate_timeout_s or self.runner.timeout_s
        if not self.gate_timeout_s and (green_s := self._gate_runs.green_s(gate)) is not None:
            timeout_s = min(longest_s(green_s), timeout_s or math.inf)
        return replace(self.runner, timeout_s=timeout_s).run(self._tree, gate)

    def _red(self, run: GateRun) -> Outcome:
        name = "red-clean" if self.clean_commit else "red"
        return outcomes.red(run, prompt(name, gate=run.failed_label, output=run.output))

    def _wait_for_slot(self, *, is_careful: bool) -> None:
        while not self._gate_runs.ask_for_slot(is_careful=is_careful):
            self.log.doing(
                "its gate waits to run alone" if is_careful else "its gate waits for one of the `gate_slots`"
            )
            self.log.flush()
            self.runner.held.wait(asyncio.sleep(ASK_S))

    @property
    def _tree(self) -> str:
        workspace = self.runner.shell.workspace
        if self.clean_commit and workspace:
            return Commits(workspace.cache).tree_of(self.clean_commit)
        return self.working_copy.tree if self.working_copy else ""

    @property
    def _gate_runs(self) -> GateRuns:
        return GateRuns(self.runner.held.lease)

    def _keep(self, run: GateRun, *, is_blamed: bool) -> None:
        if self.clean_commit and run.is_green:
            self._gate_runs.add_from_trial(run)
        else:
            self._gate_runs.add_from_attempt(run, is_blamed=is_blamed)
