"""What the planner decides."""

from dataclasses import dataclass, field
from typing import Literal

from inspan_core.run.gate import Gate
from inspan_core.run.trial import Purpose
from inspan_worker.landing.planner.queue import Queue, Trial, Works

Cause = Literal[
    "own",  # the work is red as its agent wrote it
    "together",  # only with what has landed since
    "base",  # the head is red without it, and nothing that waits mends that
    "unfit",  # the gate cannot run on the head either
    "fault",  # no gate gave an answer
]


@dataclass(frozen=True)
class Wish:
    """A trial to start."""

    purpose: Purpose
    works: Works
    gates: tuple[Gate, ...]
    is_careful: bool = False
    """Work may go back for its result, so it runs beside no gate that it may collide with."""
    is_hasty: bool = False
    can_wait: bool = False


@dataclass(frozen=True)
class Rejection:
    work: str
    cause: Cause
    trial: Trial


@dataclass(frozen=True, kw_only=True)
class Decision:
    """Where it lands or rejects, it does no more: the queue is then planned anew."""

    land: Trial | None = None
    flakes: list[Trial] = field(default_factory=list)
    """The red trials that this landing shows to have been wrong."""
    rejections: list[Rejection] = field(default_factory=list)

    takes_turns: bool = False
    """From now on, since the job's gates have collided."""
    drop: list[Trial] = field(default_factory=list)
    start: list[Wish] = field(default_factory=list)
    held: dict[str, Trial] = field(default_factory=dict)
    """Work that waits because a gate is red on the head too, each with its own red trial."""
    again_s: float | None = None
    """When to plan again, even if nothing happens."""


def wish_for(
    queue: Queue,
    purpose: Purpose,
    works: Works,
    first: Gate | None,
    *,
    is_careful: bool = False,
    is_hasty: bool = False,
) -> Wish:
    """The gate `first` is the likeliest to fail."""
    gates = sorted(queue.gates_for(works), key=lambda gate: gate != first)
    return Wish(purpose, works, tuple(gates), is_careful, is_hasty)
