"""What holds for the whole of a run."""

from dataclasses import dataclass, field
from typing import Any

from inspan_core.run.record import Record


@dataclass(frozen=True)
class RunSettings(Record):
    """What holds for the whole run."""

    setup: str = ""
    setup_inputs: list[str] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    env: list[str] = field(default_factory=list)
    read: list[str] = field(default_factory=list)
    write: list[str] = field(default_factory=list)
    copies: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each source's key, the paths that `workspace.copy` found, with their modes."""
    nesting: dict[str, str] = field(default_factory=dict)
    """The AMPLIHACK_* variables that say where in a tree of agents the attempts stand."""

    gate_slots: int | None = None
    gate_timeout: float | None = None
    red_base: str = "hold"
    merge: dict[str, Any] = field(default_factory=dict)
