"""`workspace.setup_inputs`: giving a workspace what an earlier setup made there, in place of running it again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from inspan_core.run.gate_run import GateRun
from inspan_worker.gates.setup_inputs import inputs_digest
from inspan_worker.gates.setup_traces import SetupTraces
from inspan_worker.process.shell import Shell
from inspan_worker.workspace.given_files import GivenFiles
from inspan_worker.workspace.inventory import Inventory, inventory_of
from inspan_worker.workspace.saved_setups import SavedSetup
from inspan_worker.workspace.workspace import Workspace

SKIPPED = "Setup is skipped: this workspace has run it on the same `workspace.setup_inputs`.\n"
NOT_SAVED = "Setup will run again in spite of `workspace.setup_inputs`, because it {}.\n"


@dataclass(frozen=True)
class SetupReuse:
    shell: Shell
    workspace: Workspace
    """It has just been reset."""
    command: str
    folders: Sequence[str]
    tell: Callable[[str], None]

    def skip_or(self, set_up: Callable[[], GateRun | None]) -> GateRun | None:
        """`set_up` runs setup, and returns the run that failed."""
        setups, given, matching = self.workspace.setups, self.workspace.given_files(), self.workspace.setup_inputs()
        inputs = inputs_digest(self.command, self.folders, self.shell.setup_guard(), given, matching)
        earlier = setups.find(self.folders)
        if earlier and setups.bring_back(self.folders, earlier, inputs, given):
            self.tell(SKIPPED)
            return None
        traces, not_its_own = SetupTraces(self.shell, given), _not_made_by_setup(given, earlier)
        if failed := set_up():
            return failed
        if obstacle := self._obstacle(matching, traces) or self._save(inputs, given, not_its_own, traces):
            self.tell(NOT_SAVED.format(obstacle))
        return None

    def _obstacle(self, matching: list[str], traces: SetupTraces) -> str | None:
        if not matching:
            return "has no file that matches them"
        if self.shell.has_setup_running():
            return "leaves a process running"
        return traces.first()

    def _save(
        self, inputs: str, given: GivenFiles, not_its_own: dict[str, Inventory], traces: SetupTraces
    ) -> str | None:
        try:
            present = {name: inventory_of(given.root / name) for name in given.others()}
        except OSError as error:
            return f"makes {error.filename}, which cannot be read"
        made = {name: inventory for name, inventory in present.items() if inventory != not_its_own.get(name)}
        self.workspace.setups.save(self.folders, SavedSetup(inputs, made, traces.rewritten()))
        return None


def _not_made_by_setup(given: GivenFiles, earlier: SavedSetup | None) -> dict[str, Inventory]:
    """Return the `keep` paths that setup has done without before, such as a gate's build cache, and a new `dir`.

    Any other counts as setup's even if it leaves that alone, as `npm install` does with what is up to date.
    """
    found = {}
    for name in given.others():
        path = given.root / name
        try:
            if (earlier and name not in earlier.made) or (path.is_dir() and not any(path.iterdir())):
                found[name] = inventory_of(path)
        except OSError:
            continue
    return found
