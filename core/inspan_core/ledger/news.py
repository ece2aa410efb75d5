"""What a worker has to tell of an attempt since its last report."""

from dataclasses import dataclass, field
from typing import Any

from inspan_core.run.event import EventKind
from inspan_core.run.reason import ReasonCode


@dataclass(frozen=True)
class LogEntry:
    kind: EventKind
    text: str
    code: ReasonCode | None = None


@dataclass
class News:
    entries: list[LogEntry] = field(default_factory=list)
    doing: str | None = None
    tokens: int | None = None
    cost_usd: float | None = None
    subscription: bool = False
    unpriced: int = 0
    """The change in the number of model calls whose cost is unknown."""

    def to_argument(self) -> dict[str, Any]:
        return vars(self) | {"entries": [vars(entry) for entry in self.entries]}
