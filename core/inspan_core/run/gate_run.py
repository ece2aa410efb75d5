"""One execution of a gate on one tree."""

from dataclasses import dataclass
from typing import Literal

from inspan_core.run.gate import Gate
from inspan_core.run.record import Record

GateStatus = Literal["green", "red", "timed_out", "setup_failed", "cannot_run"]


@dataclass(frozen=True)
class GateRun(Record):
    tree: str
    """The git tree that it judged; empty where there is no repository."""
    command: str
    setup: str
    status: GateStatus
    output: str
    """What the gate printed, or setup if that failed: of a long text, the first failure and the end."""
    seconds: float
    exit_status: int | None = 0
    """None where time ran out."""
    dir: str = ""
    """The folder that the command, or the setup that failed, started in."""

    @property
    def gate(self) -> Gate:
        return Gate(self.command, self.dir)

    @property
    def is_green(self) -> bool:
        return self.status == "green"

    @property
    def failed_command(self) -> str:
        return self.setup if self.status == "setup_failed" else self.command

    @property
    def failed_label(self) -> str:
        return Gate(self.failed_command, self.dir).label

    @property
    def summary(self) -> str:
        return summarise(self.failed_command, self.exit_status, self.output, self.dir)


def summarise(command: str, exit_status: int | None, output: str, folder: str = "") -> str:
    """Say in one line how a command failed."""
    label = Gate(command, folder).label
    ending = "timed out" if exit_status is None else f"exited with {exit_status}"
    last_line = output.strip().rpartition("\n")[2].strip()[:200]
    if not last_line:
        return f"{label} {ending}"
    return f"{label} {ending}: {last_line}"
