"""Running a gate, and the setup before it. The fleet's gates and an agent's `verify` all go through `run_gate`."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from inspan_core.git import damage
from inspan_core.run.gate import Gate
from inspan_core.run.gate_run import GateRun, GateStatus
from inspan_core.run.outcome import Outcome
from inspan_worker import failures
from inspan_worker.gates.setup_reuse import SetupReuse
from inspan_worker.held_lease import HeldLease, Stop
from inspan_worker.machine.host_faults import Moment
from inspan_worker.process.bash import find_bash
from inspan_worker.process.folders import folder_problem, is_unwritten
from inspan_worker.process.guard import Guard
from inspan_worker.process.masker import Masker
from inspan_worker.process.shell import Shell
from inspan_worker.process.transcript import Transcript

LINES = Path(__file__).with_name("lines.bash")
NOT_FOUND = 127
STATUSES: dict[int | None, GateStatus] = {0: "green", None: "timed_out", 126: "cannot_run", NOT_FOUND: "cannot_run"}
"""By exit status. Any other is red."""


class Overdue(Exception):
    """Raised by a `watch`, it ends the command as one that has timed out. Nothing more can run under that lease."""


async def run_gate(
    guard: Guard,
    command: str,
    timeout_s: float | None = None,
    *,
    env: Mapping[str, str] | None = None,
    transcript: Transcript | None = None,
) -> GateRun:
    """A failure anywhere, in a pipeline or on an earlier line, makes the command red."""
    transcript = transcript or Transcript(Masker([]))
    began = time.monotonic()
    finished = await guard.run(_argv(command), env=env, timeout_s=timeout_s, on_output=transcript.add)
    seconds = round(time.monotonic() - began, 3)
    return GateRun("", command, "", STATUSES.get(finished.status, "red"), transcript.finish(), seconds, finished.status)


def _argv(command: str) -> list[str]:
    bash = find_bash()
    if not bash:
        return ["/bin/sh", "-ec", command]
    bash.require_for(command)
    strict = [bash.path, "-eo", "pipefail", "-c"]
    if "\n" in command:
        return [*strict, LINES.read_text(), "bash", command]
    return [*strict, command]


@dataclass(frozen=True)
class GateRunner:
    """Runs them in one shell, under a lease. What it returns is plain and masked."""

    held: HeldLease
    shell: Shell
    masker: Masker
    setup: str
    timeout_s: float | None
    watch: Callable[[str], None]
    """Called a few times a second, with the command that is running."""
    listen: Callable[[str], None] | None = None
    """Given what setup or a gate has newly printed, if anything: when `watch` is called, and when the command ends."""

    def set_up(self, tree: str, folders: Sequence[str]) -> GateRun | None:
        """Run setup in each folder, unless `setup_inputs` spares that. If it fails, return a run with no command."""
        if not (self.setup and folders):
            return None
        distinct, workspace = list(dict.fromkeys(folders)), self.shell.workspace
        if not (workspace and workspace.may_skip_setup):
            return self._set_up(tree, distinct)
        reuse = SetupReuse(self.shell, workspace, self.setup, distinct, self._tell)
        return reuse.skip_or(lambda: self._set_up(tree, distinct))

    def run(self, tree: str, gate: Gate) -> GateRun:
        if problem := folder_problem(self.shell.root, gate.dir):
            return self.not_started(tree, gate, problem)
        return replace(self._run(self.shell.guard_in(gate.dir), gate.command, tree), dir=gate.dir)

    def not_started(self, tree: str, gate: Gate, problem: str) -> GateRun:
        return GateRun(tree, gate.command, self.setup, "cannot_run", problem, 0, NOT_FOUND, gate.dir)

    def _set_up(self, tree: str, folders: Sequence[str]) -> GateRun | None:
        for folder in folders:
            if is_unwritten(self.shell.root, folder):
                continue
            run = self._run(self.shell.setup_guard(folder), self.setup, tree)
            if not run.is_green:
                return replace(run, command="", dir=folder, status="setup_failed")
        return None

    def _run(self, guard: Guard, command: str, tree: str) -> GateRun:
        while True:
            sleeps, began, hits = self.held.sleeps, self.shell.faults.now(), len(self.shell.family.hits)
            run = self._run_once(guard, command)
            if self.shell.workspace:
                self.shell.workspace.require_present()
            if not run.is_green and len(self.shell.family.hits) == hits and (excuse := self._excuse(run, began)):
                raise Stop(excuse)
            # While the worker slept, the guard may have ended the command, or the network have gone.
            if run.is_green or self.held.sleeps == sleeps or self.held.stopped:
                return replace(run, tree=tree, setup=self.setup)

    def _excuse(self, run: GateRun, began: Moment) -> Outcome | None:
        """Return what follows, if a command may have failed for a fault of this machine."""
        worker = self.held.lease.holder.name
        if resource := self.shell.faults.since(began):
            return failures.out_of(resource, worker, run.summary)
        cache = self.shell.workspace.cache if self.shell.workspace else None
        is_known, is_suspected = self.shell.has_lost_folders, damage.is_hinted_at(run.output)
        return failures.excuse_for_damage(cache, worker, is_known=is_known, is_suspected=is_suspected)

    def _run_once(self, guard: Guard, command: str) -> GateRun:
        transcript = Transcript(self.masker)

        def watch() -> None:
            self._tell(transcript.take_news())
            self.watch(command)

        began = time.monotonic()
        try:
            run = self.held.wait(run_gate(guard, command, self.timeout_s, transcript=transcript), watch)
        except Overdue:
            run = GateRun("", command, "", "timed_out", transcript.finish(), round(time.monotonic() - began, 3), None)
        self._tell(transcript.take_news())
        return run

    def _tell(self, text: str) -> None:
        if text and self.listen:
            self.listen(text)
