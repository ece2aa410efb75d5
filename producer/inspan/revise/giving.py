"""Giving feedback to workstreams. The memos are written in the same step, so nothing is given twice."""

from collections import defaultdict
from collections.abc import Sequence

from inspan.changes.adding import add
from inspan.changes.change import Change
from inspan.changes.correcting import can_be_corrected, correct
from inspan.revise import wording
from inspan.revise.feedback import Feedback
from inspan.revise.given_feedback import GivenFeedback, causes_given, given_in
from inspan.revise.live_pull_request import LivePullRequest
from inspan_core.ledger.outline import Outline
from inspan_core.ledger.stored_run import MOST_NOTE_CHARACTERS

ROOM = MOST_NOTE_CHARACTERS - 10_000
"""For the items of one note. What does not fit waits for the next round."""


def able_workstreams(outline: Outline, branch_number: int) -> set[str]:
    """Return those that can be given more to do on a branch."""
    workstreams = outline.on_branch(branch_number)
    return {workstream.id for workstream in workstreams if can_be_corrected(workstream) and not workstream.is_dropped}


def give(change: Change, pull: LivePullRequest, branch_number: int, found: Sequence[Feedback]) -> list[GivenFeedback]:
    """Each workstream gets one note. All that is about nobody's lines goes to one new workstream."""
    earlier = given_in(change.memos | change.amendment.memos)
    taken, able = causes_given(earlier, pull.url), able_workstreams(change.outline, branch_number)
    by_workstream: dict[str | None, list[Feedback]] = defaultdict(list)
    for feedback in found:
        if not any((feedback.subject, cause) in taken for cause in feedback.causes):
            by_workstream[_workstream_for(feedback, pull, earlier, able)].append(feedback)

    given: list[GivenFeedback] = []
    for name, its_feedback in by_workstream.items():
        numbered = dict(enumerate(_fitting(its_feedback), len(earlier) + len(given) + 1))
        texts = {number: feedback.text for number, feedback in numbered.items()}
        if name:
            correct(change, name, wording.note(texts))
            row = change.outline.workstreams[name].row
        else:
            task = wording.task(pull.number, texts)
            name, row = add(change, task, change.unused_id("revise"), branch_number=branch_number, expect="any"), {}
        for number, feedback in numbered.items():
            item = GivenFeedback(
                number=number,
                pull_request=pull.url,
                kind=feedback.kind,
                subject=feedback.subject,
                causes=feedback.causes,
                title=feedback.title,
                workstream=name,
                is_own_workstream=name != feedback.workstream,
                earlier_commit=row.get("commit"),
                earlier_attempts=int(row.get("starts", 0)),
            )
            change.remember(item.memo, item.to_json())
            given.append(item)
    return given


def _workstream_for(
    feedback: Feedback, pull: LivePullRequest, earlier: Sequence[GivenFeedback], able: set[str]
) -> str | None:
    """One that was added for a thread or a check also gets what follows there, since it knows the story."""
    added = [
        item.workstream
        for item in earlier
        if item.is_own_workstream and (item.pull_request, item.subject) == (pull.url, feedback.subject)
    ]
    return next((name for name in [feedback.workstream, *reversed(added)] if name in able), None)


def _fitting(found: Sequence[Feedback]) -> list[Feedback]:
    fitting: list[Feedback] = []
    room = ROOM
    for feedback in found:
        room -= len(feedback.text) + len("[99999] \n\n")
        if fitting and room < 0:
            break
        fitting.append(feedback)
    return fitting
