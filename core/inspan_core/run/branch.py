"""Where work lands."""

from dataclasses import dataclass, field
from typing import Any, Self

from inspan_core.run.record import Record
from inspan_core.run.source import Source


@dataclass(frozen=True)
class Branch(Record):
    """One branch of one repository in one run. Each has its own merge queue."""

    source: Source
    name: str
    start: str
    base_branch: str = ""
    """What a pull request is opened against; empty for the repository's default."""
    base: str = ""
    """The commit of the job's `base`. It is not `start` where the branch was there before the run."""
    clone: str = ""
    """The name under which the run keeps its UsersClone."""
    superseded: list[str] = field(default_factory=list)
    """Earlier heads and bases that were amended, rebased or signed. Work that was written on one may still come."""

    @classmethod
    def from_dict(cls, data: dict[str, Any], *, strictly: bool = False) -> Self:
        source = Source.from_dict(data["source"], strictly=strictly)
        return super().from_dict(data | {"source": source}, strictly=strictly)
