"""What happens in a run."""

from dataclasses import dataclass
from typing import Literal

from inspan_core.run.candidates import workstream_of_candidate
from inspan_core.run.reason import ReasonCode

EventKind = Literal[
    "state",  # a workstream has moved to `state`
    "run",  # the run has
    "incident",  # a workstream has survived something
    "warning",
    "text",  # the agent speaks
    "tool",  # it calls one
    "output",  # of a tool, setup or gate
    "fact",  # it has learned one
    "usage",  # it has spent tokens
    "told",  # the user speaks
    "note",  # inspan does
]


@dataclass(frozen=True)
class Event:
    id: str
    kind: EventKind
    workstream: str = ""
    text: str = ""
    state: str = ""
    reason_code: ReasonCode | None = None
    """Of an incident, a warning, or a move that has a reason. `text` says the same in words."""
    trial: int | None = None
    """The one whose gates it is about. Such an event has no single `workstream`."""
    workstreams: tuple[str, ...] = ()
    """Those in that trial."""

    def is_about(self, workstream: str) -> bool:
        """That includes its candidates."""
        return workstream in (self.workstream, workstream_of_candidate(self.workstream), *self.workstreams)

    @property
    def at(self) -> float:
        return int(self.id.partition("-")[0]) / 1000
