"""Gates: finding their program, and running them where no agent has been."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from inspan_core.git.git_cache import GitCache
from inspan_core.ledger.batch import Verdicts
from inspan_core.run.branch import Branch
from inspan_core.run.run_settings import RunSettings
from inspan_worker.held_lease import HeldLease
from inspan_worker.process.shell import Red, Shell
from inspan_worker.workspace.workspace import Workspace


@dataclass(frozen=True)
class CleanCheckout:
    """Runs gates on exactly a commit, in a workspace that no agent has touched."""

    hold: HeldLease
    cache: GitCache
    lane: Branch
    terms: RunSettings
    verdicts: Verdicts
    watch: Callable[[str], None]
    """Called a few times a second, with the command that is running."""

    def first_red(self, commit: str, gates: Sequence[str], timeout_s: float | None) -> Red | None:
        """Run setup, then each gate, until one fails."""
        with Workspace.borrowed(self.cache, "landing", self.lane, self.terms) as workspace:
            workspace.reset(commit, commit)
            with Shell.open(self.hold, self.terms, workspace) as site:
                if red := site.set_up(timeout_s, lambda: self.watch(self.terms.setup)):
                    return red
                if gates[1:]:
                    workspace.accept_furnishings()
                for number, gate in enumerate(gates):
                    if number:  # a gate that formats or generates files must not prepare the next
                        workspace.revert(commit)
                    if red := site.run(gate, timeout_s, partial(self.watch, gate)):
                        return red
        return None

    def is_red(self, commit: str, gate: str, timeout_s: float | None) -> bool:
        green = self.verdicts.is_green(commit, gate)
        if green is None:
            green = self.first_red(commit, [gate], timeout_s) is None
            self.verdicts.note(commit, gate, green=green)
        return not green
