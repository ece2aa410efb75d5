"""A commit's message is the agent's, and tells of the whole work."""

import pytest

from inspan_core.job.spec import Spec
from inspan_core.run.work import WorkNotes
from inspan_worker.attempt.commit_message import CommitMessage, after_turn

OURS = "Inspan-Run: r\nInspan-Workstream: a\nInspan-Backend: mock\n"


def message(*turns, **fields):
    notes = WorkNotes()
    for commits, answer in turns:
        notes = after_turn(notes, commits, answer)
    return CommitMessage(Spec(id="a", task="Add retries", **fields), "r", "mock", "").text(notes).removesuffix(OURS)


@pytest.mark.parametrize(
    ("commits", "answer", "expected"),
    [
        ([], "I added them.", "Add retries\n\nI added them.\n\n"),
        ([], "Summary:\n\nI added them.", "Add retries\n\nSummary:\n\nI added them.\n\n"),
        ([], "## What I did\n\nAll of it.", "Add retries\n\n## What I did\n\nAll of it.\n\n"),
        ([], "feat(http): retry on 503", "feat(http): retry on 503\n\n"),
        ([], "Retry on 503\n\nThree times.", "Retry on 503\n\nThree times.\n\n"),
        (["PAY-7 Retry\n"], "I added them.", "PAY-7 Retry\n\nI added them.\n\n"),
        (["Retry\n\nThree times.\n"], "Done.", "Retry\n\nThree times.\n\n"),
        (["wip", "Retry", "Test it"], "Done.", "Retry\n\nDone.\n\n- Test it\n\n"),
        (["Retry\n\nCloses #1\nAcked-by: A"], "", "Retry\n\nCloses #1\n\nAcked-by: A\n"),
        ([], "One.\n---\nTwo.", "Add retries\n\nOne.\n ---\nTwo.\n\n"),
    ],
)
def test_the_subject_is_the_agents_own_or_else_the_tasks(commits, answer, expected):
    assert message((commits, answer)) == expected


def test_a_description_outranks_the_agents_subject():
    assert message((["Retry on 503"], ""), description="Retries") == "Retries\n\nRetry on 503\n\n"


def test_trailers_stay_trailers_and_ours_cannot_be_forged():
    commit = "Retry\n\nFixes: #3\nCo-authored-by: A <a@example.com>\nInspan-Run: other\n"
    answer = "x" * 5000 + ".\n\nFixes: #3\nSigned-off-by: B <b@example.com>"
    trailers = message(([commit], answer), issue=7).rpartition("\n\n")[2]
    assert trailers == "Refs: #7\nFixes: #3\nCo-authored-by: A <a@example.com>\nSigned-off-by: B <b@example.com>\n"


@pytest.mark.parametrize(("first", "subject"), [(["feat: retry"], "feat: retry"), ([], "Add retries")])
def test_a_repair_adds_to_the_message(first, subject):
    text = message((first, "Added retry()."), (["fix: the import"], "Fixed the import."))
    assert text == f"{subject}\n\nAdded retry().\n\nFixed the import.\n\n- fix: the import\n\n"


def test_nothing_is_said_twice():
    turns = ([], "Added retry()."), ([], "Added retry()."), ([], "Added retry(). It has a test now.")
    assert message(*turns) == "Add retries\n\nAdded retry(). It has a test now.\n\n"
