"""What a workstream is given of one that it needs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Need:
    id: str
    answer: str
    facts: list[str]
    source: str | None
    """The key of its repository."""
    landed_on: int | None
    """The number of the branch that has its work."""
    tips: list[str]
    """The commits that have its work, and that of its own needs."""
