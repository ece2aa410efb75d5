"""Having workstreams go on: what is not done, what was dropped, and what has landed but has to be different."""

from inspan.changes.change import Change
from inspan.changes.dropping import bring_back, call_off_drop
from inspan_core.errors import InputError
from inspan_core.ledger.outline import OutlinedWorkstream
from inspan_core.ledger.stored_run import require_note
from inspan_worker.prompts import some

ADD_WORKSTREAMS = ("plan", "review", "research")
"""What these kinds have said has been acted on."""


def retry(change: Change, name: str | None, note: str | None, budget: float | None) -> None:
    if note is not None:
        require_note(note)
    if name is None:
        change.amendment.fields["budget"] = budget
        undone = [it for it in change.outline.workstreams.values() if it.state in ("failed", "skipped", "cancelled")]
        if note and not undone:
            run = change.record.id
            raise InputError(
                f"Nothing has stopped, so no agent would hear the note. Name one: inspan retry {run} WS --note TEXT"
            )
        change.amendment.retry(None, note or None)
        return
    workstream = change.workstream(name)
    if budget:
        change.amendment.change_row(workstream.id, {"budget": budget})
    if note:
        correct(change, workstream.id, note)
    elif workstream.is_dropped:
        _undrop(change, workstream)
    elif workstream.state == "done":
        change.notices.append(f"{workstream.id} is done. To have it changed, say how: --note TEXT")
    change.amendment.retry([workstream.id])


def can_be_corrected(workstream: OutlinedWorkstream) -> bool:
    return workstream.state != "done" or not (workstream.chore or workstream.spec.kind in ADD_WORKSTREAMS)


def correct(change: Change, name: str, note: str) -> None:
    """Give a note to a workstream's agent, in its own conversation. What has landed gets a further commit."""
    workstream = change.workstream(name)
    if not can_be_corrected(workstream):
        raise InputError(
            f"{workstream.id} is done, and the run has built on that. Use `inspan add {change.record.id} TASK`."
        )
    if workstream.is_dropped:
        _undrop(change, workstream)
    else:
        call_off_drop(change, workstream)
    change.amendment.redo(workstream.id, require_note(note))


def _undrop(change: Change, workstream: OutlinedWorkstream) -> None:
    """What was dropped for want of it comes back with it."""
    workstreams, run = change.outline.workstreams, change.record.id
    if lacking := [need for need in workstream.needs if workstreams[need].is_dropped]:
        raise InputError(
            f"{workstream.id} needs {some(lacking)}, which was dropped. First: inspan retry {run} {lacking[0]}"
        )
    call_off_drop(change, workstream)
    bring_back(change, workstream)
    back, waiting = {workstream.id}, change.outline.all_dependants(workstream.id)
    while able := [it for it in waiting if it.id not in back and _can_come_back(change, it, back)]:
        for dependant in able:
            back.add(dependant.id)
            change.amendment.open(dependant.id)


def _can_come_back(change: Change, dependant: OutlinedWorkstream, back: set[str]) -> bool:
    needs = (change.outline.workstreams[need] for need in dependant.needs)
    return dependant.reason_code == "need_dropped" and all(need.id in back or not need.is_dropped for need in needs)
