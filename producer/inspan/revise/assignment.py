"""What a run remembers of the feedback that it has given to its workstreams. Each is one of its memos."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from inspan_core.run.record import Record

GIVEN = "revise:given:"
SETTLED = "revise:settled:"

FeedbackKind = Literal["check", "thread"]


@dataclass(frozen=True, kw_only=True)
class Assignment(Record):
    number: int
    """By which its agent is asked to answer it."""
    pull_request: str
    kind: FeedbackKind
    subject: str
    """A check's name, or a thread's id."""
    causes: list[str]
    """The commit that the check failed on, or the comments that were new. None is paid for twice."""
    title: str
    workstream: str
    is_own_workstream: bool
    """Whether that was added for feedback."""
    earlier_commit: str | None
    earlier_attempts: int
    """What the workstream had landed until then, and how often it had been started."""

    @property
    def memo(self) -> str:
        return f"{GIVEN}{self.number}"

    @property
    def settled_memo(self) -> str:
        """There once its thread needs no answer any more."""
        return f"{SETTLED}{self.number}"


def assignments_in(memos: Mapping[str, str]) -> list[Assignment]:
    found = [Assignment.from_json(text) for name, text in memos.items() if name.startswith(GIVEN)]
    return sorted(found, key=lambda assignment: assignment.number)


def awaiting_answer(memos: Mapping[str, str]) -> list[Assignment]:
    threads = [assignment for assignment in assignments_in(memos) if assignment.kind == "thread"]
    return [assignment for assignment in threads if assignment.settled_memo not in memos]


def causes_given(assignments: list[Assignment], pull_request: str) -> set[tuple[str, str]]:
    """Return each subject with each of its causes."""
    its = [assignment for assignment in assignments if assignment.pull_request == pull_request]
    return {(assignment.subject, cause) for assignment in its for cause in assignment.causes}
