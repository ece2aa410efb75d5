"""What happens in a run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Event:
    """Something that happened in a run.

    `kind` is `state` (then `state` is the new one, and `text` its reason), `run` (likewise, for the run), `text` (the
    agent speaks), `tool` (it calls one), `output` (of a tool, setup or gate), `fact`, `usage`, `told` (by the user),
    or `note`, `incident` and `warning` (inspan speaks).
    """

    id: str
    kind: str
    workstream: str = ""
    text: str = ""
    state: str = ""

    @property
    def at(self) -> float:
        return int(self.id.partition("-")[0]) / 1000
