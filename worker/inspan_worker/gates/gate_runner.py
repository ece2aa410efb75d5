"""Running a gate, and the setup before it. The fleet's gates and an agent's `verify` all go through `run_gate`."""

import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from inspan_core.run.gate_run import GateRun, GateStatus
from inspan_worker.held_lease import HeldLease
from inspan_worker.process.guard import Guard
from inspan_worker.process.masker import Masker
from inspan_worker.process.shell import Shell

LINES = Path(__file__).with_name("lines.bash")
KEPT_CHARACTERS = 8000
STATUSES: dict[int | None, GateStatus] = {0: "green", None: "timed_out", 126: "cannot_run", 127: "cannot_run"}
"""By exit status. Any other is red."""


async def run_gate(
    guard: Guard, command: str, timeout_s: float | None = None, *, env: Mapping[str, str] | None = None
) -> GateRun:
    """A failure anywhere, in a pipeline or on an earlier line, makes the command red."""
    began = time.monotonic()
    finished = await guard.run(_argv(command, guard.env.get("PATH")), env=env, timeout_s=timeout_s)
    seconds = round(time.monotonic() - began, 3)
    return GateRun("", command, "", STATUSES.get(finished.status, "red"), finished.output, seconds, finished.status)


def _argv(command: str, path: str | None) -> list[str]:
    bash = shutil.which("bash", path=path)
    if not bash:
        return ["/bin/sh", "-ec", command]
    strict = [bash, "-eo", "pipefail", "-c"]
    if "\n" in command:
        return [*strict, LINES.read_text(), "bash", command]
    return [*strict, command]


@dataclass(frozen=True)
class GateRunner:
    """Runs them in one shell, under a lease. What it returns is masked."""

    held: HeldLease
    shell: Shell
    masker: Masker
    setup: str
    timeout_s: float | None
    watch: Callable[[str], None]
    """Called a few times a second, with the command that is running."""

    def set_up(self, tree: str, gate: str = "") -> GateRun | None:
        """Run setup. If that fails, return the run of the gate that it was for."""
        if not self.setup:
            return None
        run = self._run(self.shell.setup_guard(), self.setup, tree)
        if run.is_green:
            return None
        return replace(run, command=gate, status="setup_failed")

    def run(self, tree: str, gate: str) -> GateRun:
        return self._run(self.shell.guard, gate, tree)

    def _run(self, guard: Guard, command: str, tree: str) -> GateRun:
        while True:
            sleeps = self.held.sleeps
            run = self.held.wait(run_gate(guard, command, self.timeout_s), lambda: self.watch(command))
            # While the worker slept, the guard may have ended the command, or the network have gone.
            if run.is_green or self.held.sleeps == sleeps:
                return replace(run, tree=tree, setup=self.setup, output=self.masker.mask(run.output)[-KEPT_CHARACTERS:])
