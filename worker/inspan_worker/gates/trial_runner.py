"""Running a trial: gates on exactly one commit, in a workspace that no agent has touched.

Only these make work `verified`.
"""

from dataclasses import replace
from pathlib import Path

from inspan_core.git.commits import Commits
from inspan_core.git.git_cache import GitCache
from inspan_core.ledger.branch_gates import branch_tasks
from inspan_core.ledger.gate_runs import GateRuns
from inspan_core.ledger.lease import LeaseLost
from inspan_core.ledger.ledger import Unreachable
from inspan_core.ledger.run_blobs import RunBlobs
from inspan_core.ledger.trial_claim import TrialClaim
from inspan_core.run.gate import Gate
from inspan_core.run.gate_run import GateRun
from inspan_core.run.trial import TrialFailure
from inspan_worker import failures
from inspan_worker.gates.gate_runner import GateRunner
from inspan_worker.gates.programs import why_unfit
from inspan_worker.gates.trial_log import TrialLog
from inspan_worker.held_lease import HeldLease, Stop
from inspan_worker.process.failure_signs import first_failure
from inspan_worker.process.host import Host
from inspan_worker.process.masker import Masker, secrets_in
from inspan_worker.process.shell import Shell
from inspan_worker.workspace.workspace import Workspace


class TrialRunner:
    def __init__(self, host: Host, held: HeldLease, claim: TrialClaim) -> None:
        self._host = host
        self._held = held
        self._claim = claim
        self._lease = claim.lease
        self._plan = claim.plan
        self._settings = claim.settings
        self._gate_runs = GateRuns(claim.lease)
        self._cache = GitCache(host.settings.home, claim.branch.source, RunBlobs(claim.lease.ledger, claim.lease.run))
        self._masker = Masker(host.secrets())
        self._log = TrialLog(claim, held, self._masker)
        self._gates_s = 0.0

    def run(self) -> None:
        try:
            failure = self._cache.mending(self._first_failure)
        except (LeaseLost, *Unreachable):
            raise
        except Exception as error:  # noqa: BLE001
            self._end_early(error)
            return
        if failure:
            self._claim.fail(failure)
        else:
            self._claim.pass_(self._gates_s)

    def _first_failure(self) -> TrialFailure | None:
        """A gate that has been green on this tree is not run again."""
        commit = self._plan.commit
        self._cache.require(commit)
        tree = Commits(self._cache).tree_of(commit)
        green = self._gate_runs.known("green", tree, self._plan.gates, self._settings.setup)
        gates = [gate for gate in self._plan.gates if gate not in green or self._plan.is_fresh]
        if not gates:
            return None
        with Workspace.borrowed(self._cache, "landing", self._claim.branch, self._settings) as workspace:
            workspace.reset(commit, commit)
            self._masker.add(secrets_in(workspace.copied_settings()))
            with Shell.open(self._host, self._settings, workspace, {"INSPAN_RUN": self._lease.run}) as shell:
                failed = self._run_gates(workspace, shell, tree, gates)
                self._log.flush()
                return self._failure(failed, workspace.path) if failed else None

    def _run_gates(self, workspace: Workspace, shell: Shell, tree: str, gates: list[Gate]) -> GateRun | None:
        """Run setup in the gates' folders, then each gate, until one fails."""
        log, setup, timeout_s = self._log, self._settings.setup, self._plan.timeout_s
        runner = GateRunner(self._held, shell, self._masker, setup, timeout_s, log.watch, log.listen)
        if setup:
            log.begin(setup)
        if failed := runner.set_up(tree, sorted({gate.dir for gate in gates})):
            return replace(failed, command=next(gate.command for gate in gates if gate.dir == failed.dir))
        if len(gates) > 1:
            workspace.exclude_present_changes()
        runner = replace(runner, timeout_s=self._settings.gate_timeout or timeout_s)
        for index, gate in enumerate(gates):
            if index:  # a gate that formats or generates files must not prepare the next
                workspace.revert(self._plan.commit)
            log.begin(gate.from_root, gate)
            run = runner.run(tree, gate)
            if not run.is_green:
                return run
            self._gates_s += run.seconds
            self._gate_runs.add_from_trial(run)
        return None

    def _failure(self, run: GateRun, root: Path) -> TrialFailure:
        was_red_before = bool(self._gate_runs.known("red", run.tree, [run.gate], run.setup))
        self._gate_runs.add_from_trial(run)
        failure = TrialFailure(run.status, run.gate.to_stored(), was_red_before, first_failure(run.output))
        if self._plan.purpose != "base":
            return failure
        tasks = branch_tasks(self._lease.ledger, self._lease.run, self._claim.branch_number)
        reason = why_unfit(run, root, tasks)
        return replace(failure, code=reason.code, text=reason.text) if reason else failure

    def _end_early(self, error: Exception) -> None:
        about = f"{self._lease.run}/trial {self._lease.id}"
        outcome = failures.outcome_of(error, about, self._lease.holder.name, self._host.faults)
        assert outcome.reason
        fault = TrialFailure("fault", code=outcome.reason.code, text=self._masker.mask(outcome.reason.text))
        if outcome.verdict == "excused":
            self._claim.release(fault)
        elif isinstance(error, Stop):
            self._claim.release()
        else:
            self._claim.fail(fault)
