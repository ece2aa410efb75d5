"""A merge queue, as the planner sees it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from inspan_core.ledger.batch import TrialState
from inspan_core.run.gate import Gate
from inspan_core.run.trial import Purpose, TrialFailure

Works = tuple[str, ...]
"""The ids of workstreams, in the order of the queue."""


@dataclass(frozen=True)
class WaitingWork:
    id: str
    gates: tuple[Gate, ...]
    """Its own come first."""
    shared: frozenset[Gate]
    """Those of them that judge other work too."""
    has_job_gate: bool
    has_to_mend: bool = False
    """Whether it is its job to turn a red head green."""


@dataclass(frozen=True, kw_only=True)
class Trial:
    """The ledger drops a trial when some of its work goes without landing, and when all of it has landed."""

    number: int
    purpose: Purpose
    works: Works
    """Those that have not landed."""
    gates: tuple[Gate, ...]
    state: TrialState
    age_s: float = 0
    is_current: bool = True
    """Its commit is the head with its works on top. Only such a one can land."""
    is_single: bool = False
    """It never had more than one work."""
    is_as_written: bool = False
    """That one is on the commit that its agent had."""
    is_hasty: bool = False
    was_crowded: bool = False
    """It ran beside a gate that it may collide with."""
    failure: TrialFailure | None = None

    @property
    def is_open(self) -> bool:
        return self.state in ("waiting", "running")

    @property
    def failed_gate(self) -> Gate | None:
        return Gate.from_stored(self.failure.gate) if self.failure and self.failure.gate else None

    @property
    def sign(self) -> str:
        return self.failure.sign if self.failure else ""

    @property
    def has_timed_out(self) -> bool:
        return self.failure is not None and self.failure.status == "timed_out"

    @cached_property
    def members(self) -> frozenset[str]:
        return frozenset(self.works)


@dataclass(frozen=True, kw_only=True)
class Queue:
    works: Mapping[str, WaitingWork]
    """What waits to land, by id, the oldest first."""
    trials: Sequence[Trial] = ()
    """The oldest first."""
    apart: frozenset[str] = frozenset()
    """Work that conflicts with older work in the queue, and so has to wait for that."""
    slots: int
    """How many trials may be open at once."""
    trial_s: float | None = None
    """How long the last green one took."""
    has_agents: bool = False
    """Whether more work may come without any of this landing."""
    waits_for_other_branch: bool = False
    """Whether work on another branch may yet let an agent start on this one."""

    landed_gates: Sequence[Gate] = ()
    """Those that have been green on the branch."""
    contested_gates: frozenset[Gate] = frozenset()
    """Those that have been red with several works, so that one of them may break another's."""
    head_gates: Sequence[Gate] = ()
    """Those that passed when the head landed."""
    base_gates: Mapping[Gate, bool] = field(default_factory=dict)
    """Those to run on the base whether or not work waits, each with whether it is shared."""

    fixes_red_base: bool = False
    began_green: bool = False
    """Whether the base is known to have been green."""
    green_age_s: float = math.inf
    """How long ago a gate was last green here."""
    rejected_signs: Mapping[str, str] = field(default_factory=dict)
    """For each first failure that work has gone back for, the last such work."""
    crowded_greens: int = 0
    crowded_reds: int = 0
    """How the job's crowded trials have ended. Red lines are left out, since one bad work makes many."""
    takes_turns: bool = False
    flaky_signs: frozenset[str] = frozenset()
    """The first failures of the job's flakes so far."""

    def looks_flaky(self, red: Trial) -> bool:
        return red.failure is not None and red.failure.status == "red" and red.sign in self.flaky_signs

    def gates_for(self, works: Iterable[str]) -> tuple[Gate, ...]:
        """Without a gate for the whole job, only the gates of what has landed keep it from being broken."""
        chosen = [self.works[name] for name in works]
        gates = [gate for work in chosen for gate in work.gates]
        if not all(work.has_job_gate for work in chosen):
            gates += self.landed_gates
        gates += [gate for gate in self.landed_gates if gate in self.contested_gates]
        return tuple(dict.fromkeys(gates))

    def in_order(self, names: Iterable[str]) -> Works:
        wanted = set(names)
        return tuple(name for name in self.works if name in wanted)

    @cached_property
    def open_trials(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.is_open]
