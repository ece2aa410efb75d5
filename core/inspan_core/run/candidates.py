"""How candidates are named, and what a judge is shown of one. No workstream's id has an @."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Contender:
    """A candidate that has passed."""

    number: int
    commit: str | None
    """None where it has nothing to land."""
    start: str
    answer: str


def candidate_id(workstream: str, number: int | str) -> str:
    return f"{workstream}@{number}"


def workstream_of_candidate(name: str) -> str:
    """A workstream's own id is returned as it is."""
    return name.partition("@")[0]


def number_of_candidate(name: str) -> str:
    """Empty for a workstream's own id."""
    return name.partition("@")[2]
