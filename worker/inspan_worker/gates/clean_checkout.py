"""Gates on exactly a commit, in a workspace that no agent has touched. Only these make work `verified`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from inspan_core.git.commits import Commits
from inspan_core.git.git_cache import GitCache
from inspan_core.ledger.gate_runs import GateRuns
from inspan_core.run.branch import Branch
from inspan_core.run.gate import Gate
from inspan_core.run.gate_run import GateRun
from inspan_core.run.run_settings import RunSettings
from inspan_worker.gates.gate_runner import GateRunner
from inspan_worker.held_lease import HeldLease
from inspan_worker.process.host import Host
from inspan_worker.process.masker import Masker, secrets_in
from inspan_worker.process.shell import Shell
from inspan_worker.workspace.workspace import Workspace


@dataclass(frozen=True)
class CleanCheckout:
    host: Host
    held: HeldLease
    cache: GitCache
    branch: Branch
    settings: RunSettings
    timeout_s: float | None
    watch: Callable[[str], None]
    """Called a few times a second, with the command that is running."""

    def first_failure(self, commit: str, gates: Sequence[Gate]) -> GateRun | None:
        """Run setup in the gates' folders, then each gate, until one fails. The ledger keeps each run."""
        tree = Commits(self.cache).tree_of(commit)
        with self._opened(commit) as (workspace, runner):
            if failed := runner.set_up(tree, [gate.dir for gate in gates]):
                failed = replace(failed, command=next(gate.command for gate in gates if gate.dir == failed.dir))
                self._gate_runs.add_clean(failed)
                return failed
            if len(gates) > 1:
                workspace.exclude_present_changes()
            for index, gate in enumerate(gates):
                if index:  # a gate that formats or generates files must not prepare the next
                    workspace.revert(commit)
                run = runner.run(tree, gate)
                self._gate_runs.add_clean(run)
                if not run.is_green:
                    return run
        return None

    def fails_setup(self, commit: str, folder: str) -> bool:
        with self._opened(commit) as (_, runner):
            failed = runner.set_up(Commits(self.cache).tree_of(commit), [folder])
        if failed:
            self._gate_runs.add_clean(failed)
        return failed is not None

    def is_red(self, commit: str, gate: Gate) -> bool:
        """Run the gate only if the ledger does not know."""
        known = self._gate_runs.find_clean(Commits(self.cache).tree_of(commit), gate, self.settings.setup)
        if known:
            return not known.is_green
        return self.first_failure(commit, [gate]) is not None

    @property
    def _gate_runs(self) -> GateRuns:
        return GateRuns(self.held.lease)

    @contextmanager
    def _opened(self, commit: str) -> Iterator[tuple[Workspace, GateRunner]]:
        with Workspace.borrowed(self.cache, "landing", self.branch, self.settings) as workspace:
            workspace.reset(commit, commit)
            masker = Masker([*self.host.secrets(), *secrets_in(workspace.copied_settings())])
            with Shell.open(self.host, self.settings, workspace, {"INSPAN_RUN": self.held.lease.run}) as shell:
                yield workspace, GateRunner(self.held, shell, masker, self.settings.setup, self.timeout_s, self.watch)
