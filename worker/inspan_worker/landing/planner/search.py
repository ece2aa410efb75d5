"""Finding what makes a trial red, in as many parts as there are slots."""

from collections.abc import Sequence

from inspan_worker.landing.planner.decision import Wish, wish_for
from inspan_worker.landing.planner.evidence import QueueEvidence
from inspan_worker.landing.planner.queue import Queue, Trial, Works

MOST_BEGINNINGS = 4


def suspects_of(red: Trial, queue: Queue, evidence: QueueEvidence) -> Works:
    """Return the work that stays out of the line while a red trial is searched."""
    untried = evidence.never_green(red)
    owners = [name for name in untried if red.failed_gate in queue.works[name].gates]
    if len(owners) == 1:
        return tuple(owners)
    return tuple(untried) or red.works


def parts_of(red: Trial, queue: Queue, evidence: QueueEvidence, slots: int) -> list[Wish]:
    """Return the trials that would narrow it down, besides those that do so already."""
    inside = [trial for trial in queue.open_trials if _is_inside(trial, red)]
    if evidence.never_green(red):
        being_tried = {name for trial in inside for name in trial.works}
        parts = _apart([name for name in suspects_of(red, queue, evidence) if name not in being_tried], slots)
    elif any(trial.is_current for trial in inside):
        parts = []
    else:
        parts = _beginnings(red, queue, slots)
    return [wish_for(queue, "part", part, red.failed_gate, is_hasty=red.has_timed_out) for part in parts]


def _is_inside(trial: Trial, red: Trial) -> bool:
    if not trial.works or trial.purpose == "as_written":
        return False
    return trial.members < red.members or (trial.members == red.members and trial.number > red.number)


def _apart(suspects: Sequence[str], slots: int) -> list[Works]:
    """Each part is tried on the head by itself, so one round finds all work that is red alone."""
    ends = _ends(len(suspects), max(slots, 2))
    return [tuple(suspects[start:end]) for start, end in zip([0, *ends], ends, strict=False)]


def _beginnings(red: Trial, queue: Queue, slots: int) -> list[Works]:
    """Each work has been green without the others. So the longest green beginning lands, and the next is red alone.

    The whole is among them where the red may be a flake's, or is of an older head.
    """
    ends = _ends(len(red.works), max(2, min(slots, MOST_BEGINNINGS)))
    has_repeated = sum(trial.state == "red" and trial.members == red.members for trial in queue.trials) > 1
    if red.is_current and has_repeated:
        ends.pop()
    return [red.works[:end] for end in ends]


def _ends(count: int, parts: int) -> list[int]:
    """Return where each of so many even parts ends."""
    parts = min(parts, count)
    return [count * (part + 1) // parts for part in range(parts)]
