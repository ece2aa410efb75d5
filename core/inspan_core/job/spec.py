"""A workstream as a worker is given it."""

import re
from pathlib import PurePosixPath
from typing import Any, Literal, Self

from pydantic import Field

from inspan_core.job.candidate import Candidate
from inspan_core.job.workstream import NO_REPO, Workstream
from inspan_core.run.gate import Gate

MOST_TITLE_CHARACTERS = 72

KindName = Literal["code", "answer", "recipe", "plan", "review", "research", "memory", "merge", "revert", "regate"]


class Spec(Workstream):
    """A workstream with nothing left to look up. Its `dir` is empty for the repository's root."""

    kind: KindName = "code"
    job_verify: str = ""
    job_dir: str = ""
    """Where `job_verify` starts."""
    planned_verify: str = ""
    """A planner's gate, where the user's `defaults.verify` has the place of `verify`."""
    shared_gates: tuple[str, ...] = ()
    """The gates that judge other work on the branch too, so that they may be red through no fault of this work.

    Each is in its stored form.
    """
    skips_setup: bool = False
    """The job's setup is for a repository, and this workstream has none."""

    merges: str = ""
    """Of a merge: the commit that it brings into the branch."""
    further_gates: tuple[str, ...] = ()
    """Of a chore: the gates of other workstreams that it has to pass, in their stored form."""

    round: int = 0
    """Of a review: the round that it judges. Of research: how deep its question is."""
    reviewed: tuple[str, ...] = ()
    """Of a review: the workstreams of its round."""
    plan: dict[str, Any] | None = None
    """Of a review: the plan of its round, without the workstreams."""

    entry: int = Field(default=0, exclude=True)
    """Which of the job's workstreams it came from."""

    @property
    def has_repo(self) -> bool:
        return self.repo.lower() != NO_REPO

    @property
    def may_land(self) -> bool:
        return self.has_repo and self.expect != "answer"

    @property
    def gates(self) -> list[Gate]:
        """The job's gate is the branch's, so it judges only what may land there."""
        gates = [self.job_gate, *self.own_gates] if self.may_land else self.own_gates
        return [gate for gate in dict.fromkeys(gates) if gate]

    @property
    def own_gates(self) -> list[Gate]:
        gates = [Gate(command, self.dir) for command in dict.fromkeys([self.verify, self.planned_verify]) if command]
        return [*gates, *map(Gate.from_stored, self.further_gates)]

    @property
    def job_gate(self) -> Gate | None:
        return Gate(self.job_verify, self.job_dir) if self.job_verify else None

    @property
    def folders(self) -> list[str]:
        """Where setup runs: wherever its gates or its agent start."""
        return list(dict.fromkeys([*(gate.dir for gate in self.gates), self.dir]))

    @property
    def rivals(self) -> list[Self]:
        """The workstream as each of its candidates does it."""
        return [self.done_by(candidate) for candidate in self.candidates]

    @property
    def all_backends(self) -> list[str]:
        """Its own are its judge's, where it has candidates."""
        return list(dict.fromkeys([*self.backend, *(name for rival in self.candidates for name in rival.backend)]))

    def done_by(self, candidate: Candidate) -> Self:
        backend, model, binary = candidate.in_place_of(self.backend, self.model, self.agent_binary)
        return self.model_copy(update={"backend": backend, "model": model, "agent_binary": binary, "candidates": ()})

    def shares(self, gate: Gate) -> bool:
        return gate.to_stored() in self.shared_gates

    def may_create(self, folder: str) -> bool:
        """A missing folder is a slip of the pen, unless the task names it. A review judges whatever is there."""
        name = re.escape(PurePosixPath(folder).name)
        return self.kind == "review" or bool(re.search(rf"(?<![\w-]){name}(?![\w-])", self.task, re.IGNORECASE))

    @property
    def title(self) -> str:
        """One line that is fit for a commit's subject."""
        first_line = (self.description or self.task.strip()).splitlines()[0]
        title = " ".join(first_line.lstrip("# ").split()) or self.id
        before_dots = title[: MOST_TITLE_CHARACTERS - len("...")]
        if len(title) > MOST_TITLE_CHARACTERS and " " in before_dots:
            return before_dots.rpartition(" ")[0] + "..."
        return title[:MOST_TITLE_CHARACTERS]
