"""What a workstream is given of one that it needs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Need:
    id: str
    source: str | None
    """The key of its repository."""
    landed_on: int | None
    """The number of the branch that has its work."""
    tips: list[str]
    """The commits that have its work, and that of its own needs."""


@dataclass(frozen=True)
class NeedReport:
    id: str
    answer: str
    facts: str
    """A line for each, which starts with a dash."""
