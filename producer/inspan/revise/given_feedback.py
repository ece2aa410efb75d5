"""What a run remembers of the feedback that it has given to its workstreams. Each is one of its memos."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from inspan_core.run.record import Record

GIVEN = "revise:given:"
SETTLED = "revise:settled:"

FeedbackKind = Literal["check", "thread"]


@dataclass(frozen=True, kw_only=True)
class GivenFeedback(Record):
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
    """The workstream's last commit until then, and how often it had been started."""

    @property
    def memo(self) -> str:
        return f"{GIVEN}{self.number}"

    @property
    def settled_memo(self) -> str:
        """There once its thread needs no answer any more."""
        return f"{SETTLED}{self.number}"


def given_in(memos: Mapping[str, str]) -> list[GivenFeedback]:
    found = [GivenFeedback.from_json(text) for name, text in memos.items() if name.startswith(GIVEN)]
    return sorted(found, key=lambda item: item.number)


def awaiting_answer(memos: Mapping[str, str]) -> list[GivenFeedback]:
    threads = [item for item in given_in(memos) if item.kind == "thread"]
    return [item for item in threads if item.settled_memo not in memos]


def causes_given(given: list[GivenFeedback], pull_request: str) -> set[tuple[str, str]]:
    """Return each subject with each of its causes."""
    its = [item for item in given if item.pull_request == pull_request]
    return {(item.subject, cause) for item in its for cause in item.causes}
