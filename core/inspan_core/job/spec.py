"""A workstream as a worker is given it."""

from typing import Any, Literal

from pydantic import Field

from inspan_core.job.section import Section
from inspan_core.job.workstream import Workstream

NO_REPO = "none"


class Mission(Section):
    """Makes a workstream one that plans, reviews or researches, and so adds workstreams to its run."""

    kind: Literal["plan", "review", "research"]
    goal: str
    round: int = 0
    rounds: int = 3
    """The most rounds of work, or levels of questions."""
    breadth: int = 3
    verify: str = ""
    setup: str = ""
    """The user's gate and setup, which outrank the plan's."""
    members: tuple[str, ...] = ()
    plan: dict[str, Any] | None = None


class Spec(Workstream):
    """A workstream with nothing left to look up: what a worker is given."""

    mission: Mission | None = None
    job_verify: str = ""
    shared_gates: tuple[str, ...] = ()
    """The gates that judge other work on the branch too, so that they may be red through no fault of this work."""
    entry: int = Field(default=0, exclude=True)
    """Which of the job's workstreams it came from."""

    @property
    def has_repo(self) -> bool:
        return self.repo.lower() != NO_REPO

    @property
    def gates(self) -> list[str]:
        return [gate for gate in dict.fromkeys([self.job_verify, self.verify]) if gate]

    @property
    def title(self) -> str:
        """One line that is fit for a commit's subject."""
        line = " ".join((self.description or self.task.strip()).splitlines()[0].lstrip("# ").split()) or self.id
        if len(line) > 72 and " " in line[:69]:
            return line[:69].rpartition(" ")[0] + "..."
        return line[:72]
