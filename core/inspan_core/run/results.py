"""The state of a run, as commands print it and Python returns it."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from inspan_core.run.reason import Reason, ReasonCode

State = Literal["waiting", "ready", "running", "asking", "landing", "done", "failed", "skipped", "cancelled", "dropped"]
RunState = Literal["running", "done", "failed", "cancelled"]
ENDED = frozenset({"done", "failed", "skipped", "cancelled", "dropped"})


@dataclass
class CandidateResult:
    """A field that a WorkstreamResult also has means the same."""

    id: str
    """WS@NUMBER, which commands take in place of a workstream."""
    number: int
    backend: str
    model: str | None
    chosen: bool
    state: State
    """It is `done` when it has passed its gates, whether it is chosen or not."""
    reason: str | None
    reason_code: ReasonCode | None
    attempts: int
    cost_usd: float | None
    tokens: int
    kept_commit: str | None
    changed_checks: list[str]
    answer: str | None
    doing: str | None
    started_at: float | None
    ended_at: float | None


@dataclass
class WorkstreamResult:
    id: str
    title: str
    state: State
    reason: str | None
    reason_code: ReasonCode | None
    backend: str
    attempts: int
    """How often it was started."""
    repo: str | None
    branch: str | None
    commit: str | None
    """Its last commit on the branch."""
    gates: list[str]
    verified: bool
    verified_commit: str | None
    """The commit that the gate passed on: `commit`, or a later one of the same batch."""
    changed_checks: list[str]
    """The tests, configuration and gate scripts that it changes, with a second agent's approval."""
    merged_by_rule: list[str]
    """The files in which a rule, and no agent, joined it with other work."""
    answer: str | None
    output: Any
    """The answer as data, where `output_schema` was given."""
    facts: list[str]
    cost_usd: float | None
    api_equivalent: bool
    """Whether a subscription paid, so that the cost is what the same tokens would have cost by key."""
    incidents: list[str]
    """What it survived: a lost worker, a rate limit, a failover, a conflict, a question that nobody answered."""
    incident_codes: list[ReasonCode]
    """The code of each."""
    tokens: int
    needs: list[str]
    kept_commit: str | None
    """Work that has not landed, for `inspan diff` and `inspan fetch`."""
    doing: str | None
    worker: str | None
    started_at: float | None
    ended_at: float | None
    candidates: list[CandidateResult] = field(default_factory=list)
    why_chosen: str | None = None
    """The judge's reason for its winner, or why that needed no judge."""

    def explain(self, reason: Reason) -> None:
        self.reason, self.reason_code = reason.text, reason.code


@dataclass
class BranchResult:
    repo: str
    branch: str
    start: str
    head: str | None
    """None while nothing has landed."""
    delivered_as: str | None = None
    """The branch that holds the work: `branch`, or one beside it if that had moved or was checked out."""
    delivered_in: str | None = None
    note: str | None = None
    pushed: bool = False
    pull_request: str | None = None
    error: str | None = None
    pushed_as: str | None = None
    """Its name at origin."""
    base_moved: str | None = None
    """A sentence, where its base has commits that it has not been verified with."""

    def to_stored(self, unsigned_head: str) -> str:
        return json.dumps(asdict(self) | {"head": unsigned_head})


@dataclass
class RunResult:
    run: str
    state: RunState
    cost_usd: float | None
    """None where the cost of any part is unknown."""
    known_cost_usd: float
    created_at: float
    ended_at: float | None
    unfit: bool
    """Whether a workstream failed for want of something on the worker, and not for its work."""
    workstreams: list[WorkstreamResult] = field(default_factory=list)
    branches: list[BranchResult] = field(default_factory=list)

    def __getitem__(self, workstream: str) -> WorkstreamResult:
        for result in self.workstreams:
            if result.id == workstream:
                return result
        raise KeyError(workstream)

    @property
    def exit_status(self) -> int:
        if self.state == "done" and not any(branch.error for branch in self.branches):
            return 0
        return 3 if self.unfit else 1

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
