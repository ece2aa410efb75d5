"""What a run holds besides one workstream, as far as that one's agent is told of it."""

from dataclasses import dataclass
from typing import Self

from inspan_core.ledger.stored_run import StoredRun
from inspan_core.run.results import State

MOST_SIBLINGS = 30


@dataclass(frozen=True)
class OtherWorkstream:
    id: str
    title: str
    state: State


@dataclass(frozen=True)
class RestOfJob:
    goal: str
    """Empty where the job has none."""
    siblings: list[OtherWorkstream]
    """The nearest, in the job's order."""
    has_more: bool

    @classmethod
    def read(cls, run: StoredRun, workstream: str) -> Self:
        reply = run.ledger.call("siblings", run=run.id, id=workstream, most=MOST_SIBLINGS)
        rows = sorted(reply["siblings"], key=lambda row: row["place"])
        siblings = [OtherWorkstream(row["id"], row["title"], row["state"]) for row in rows]
        return cls(reply.get("goal", ""), siblings, reply["has_more"])
