"""Where work lands."""

from dataclasses import dataclass
from typing import Any, Self

from inspan_core.run.record import Record
from inspan_core.run.source import Source


@dataclass(frozen=True)
class Branch(Record):
    """One branch of one repository in one run. Each lane has its own merge queue."""

    source: Source
    branch: str
    start: str
    base_branch: str = ""
    """What a pull request is opened against; empty for the repository's default."""

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        data["source"] = Source.from_dict(data["source"])
        return cls(**data)
