"""The line: all work that nothing speaks against. It is tried on top of what is still being tried."""

from collections.abc import Set
from dataclasses import dataclass

from inspan_worker.landing.planner.decision import Wish, wish_for
from inspan_worker.landing.planner.queue import Queue, Trial

MOST_PER_GATE_LENGTH = 4


@dataclass(frozen=True)
class Line:
    wish: Wish | None = None
    again_s: float | None = None
    """How long it waits for more work."""
    replaces: Trial | None = None
    """An earlier one that no worker has begun."""


def next_line(queue: Queue, left_out: Set[str]) -> Line:
    works = tuple(name for name in queue.works if name not in left_out and name not in queue.apart)
    going = [trial for trial in queue.open_trials if trial.works and trial.purpose != "as_written"]
    if not works or any(trial.is_current and trial.members == set(works) for trial in going):
        return Line()
    lines = [trial for trial in going if trial.purpose == "line"]
    may_grow = queue.has_agents or any(trial.purpose == "part" for trial in going)
    if lines and may_grow:
        length_s = queue.trial_s or max(trial.age_s for trial in queue.open_trials)
        wait_s = length_s / min(queue.slots, MOST_PER_GATE_LENGTH) - lines[-1].age_s
        if wait_s > 0:
            return Line(again_s=wait_s)
    replaces = lines[-1] if lines and lines[-1].state == "waiting" else None
    return Line(wish_for(queue, "line", works, None), replaces=replaces)
