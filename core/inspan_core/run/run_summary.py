"""A run, as `inspan runs` lists it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RunSummary:
    run: str
    state: str
    counts: dict[str, int]
    """How many workstreams are in each state."""
    repos: list[str]
    job_file: str | None
    title: str
    """Its goal, its topic, or the title of its first workstream."""
    cost_usd: float | None
    """None while it runs, and where any part of the cost is unknown."""
    known_cost_usd: float
    created_at: float
    changed_at: float
    """When it was started, or last changed."""
    ended_at: float | None
