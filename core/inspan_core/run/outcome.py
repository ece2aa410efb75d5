"""How an attempt or a landing ends."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["done", "land", "hold", "again", "release", "conflict", "ask", "pause", "refused", "fail", "unfit"]
"""done: nothing to land. land: into the merge queue. hold: land only in a green combination. again: a new attempt,
charged. release: a new attempt, free. conflict: a repair on the new head. ask: wait for an answer. pause: the backend
is rate-limited. refused: the worker's login is. fail. unfit: fail, for the machine's fault and not the work's."""


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    reason: str | None = None
    feedback: str | None = None
    """What the next attempt is told."""
    wait_s: float | None = None
    """How long a question waits, or a pause lasts."""
