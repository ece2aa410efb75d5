"""How an attempt ends, or why the merge queue sends work back."""

from dataclasses import dataclass
from typing import Literal, Self

from inspan_core.run.reason import Reason, ReasonCode

Verdict = Literal[
    "done",  # there is nothing to land
    "land",  # into the merge queue
    "again",  # another attempt, which counts against `attempts`
    "release",  # another attempt, at no charge
    "excused",  # the same, after a fault of its machine; but not without end
    "repair",  # the same on the new head
    "blame",  # other workstreams have to mend what a changed gate is red with
    "ask",  # wait for the user's answer
    "pause",  # the provider has a rate limit or an outage
    "refused",  # the worker's login is refused, or is out of money
    "unserved",  # this backend will never take its request
    "fail",
    "unfit",  # fail, for the machine's fault and not the work's
]


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    reason: Reason | None = None
    """Only `done` and `land` need none."""
    feedback: str | None = None
    """What the next attempt is told."""
    wait_s: float | None = None
    """How long a question waits, or a pause lasts."""
    is_about_model: bool = False
    """A pause is for one model, and not for all of that login."""
    work_stands: bool = False
    """The agent has finished, and what failed was not its work. So a retry or the next attempt does without it."""
    culprits: dict[str, str] | None = None
    """Of `blame`: what each is told."""

    @classmethod
    def of(
        cls, verdict: Verdict, code: ReasonCode, text: str, feedback: str | None = None, *, wait_s: float | None = None
    ) -> Self:
        return cls(verdict, Reason(code, text), feedback, wait_s)

    def __str__(self) -> str:
        return f"{self.verdict}: {self.reason.text}" if self.reason else self.verdict
