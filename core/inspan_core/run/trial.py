"""A trial: one commit with the gates that it has to pass. It is the task that a worker leases."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

from inspan_core.run.gate import Gate
from inspan_core.run.gate_run import GateStatus
from inspan_core.run.reason import Reason, ReasonCode
from inspan_core.run.record import Record

Purpose = Literal[
    "line",  # all work that nothing speaks against
    "part",  # some of the suspects of a red trial
    "repeat",  # work that has been red by itself, once more
    "as_written",  # such work on the commit that its agent had
    "base",  # no work at all
]


@dataclass(frozen=True)
class StackedWork(Record):
    """One workstream's work on top of what is below it."""

    workstream: str
    work: str
    commit: str
    """What the work has become."""
    by_rule: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class TrialPlan(Record):
    purpose: Purpose
    head: str
    """What the first step is on."""
    steps: list[StackedWork]
    gates: list[Gate]
    """In the order in which they run."""
    timeout_s: float | None
    """That of its workstreams."""
    is_hasty: bool = False
    """It looks for what made another trial hang, so it does not wait as long."""
    is_fresh: bool = False
    """It asks whether what the gate needs, such as a database, is still there. So an earlier green does not count."""

    @property
    def commit(self) -> str:
        return self.steps[-1].commit if self.steps else self.head

    @classmethod
    def from_dict(cls, data: dict[str, Any], *, strictly: bool = False) -> Self:
        steps = [StackedWork.from_dict(step, strictly=strictly) for step in data["steps"]]
        gates = [Gate(**gate) for gate in data["gates"]]
        return super().from_dict(data | {"steps": steps, "gates": gates}, strictly=strictly)


@dataclass(frozen=True)
class TrialFailure(Record):
    status: GateStatus | Literal["fault"]
    """A fault is an error of inspan or of the machine, for which no gate gave an answer."""
    gate: str = ""
    """In its stored form."""
    was_red_before: bool = False
    """The same gate has been red on the same tree, in a trial that was not crowded."""
    sign: str = ""
    """The line of its first failure, without numbers."""
    code: ReasonCode | None = None
    text: str = ""
    """With `code`: what the fault was, or why no work could pass this gate."""

    @property
    def reason(self) -> Reason | None:
        return Reason(self.code, self.text) if self.code else None


@dataclass(frozen=True)
class BaseGate(Record):
    """A gate that is run on the base, beside the first agents."""

    gate: str
    """In its stored form."""
    is_shared: bool
    timeout_s: float | None


@dataclass(frozen=True)
class BaseFinding(Record):
    """What `check --gate` says of one gate."""

    branch: str
    gate: str
    """As a person would type it."""
    status: GateStatus | Literal["fault"]
    is_shared: bool
    seconds: float
    output: str
    problem: str | None
    """Why a run would stop."""
