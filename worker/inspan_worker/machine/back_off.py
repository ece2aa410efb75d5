"""How long a worker takes no work after a fault of its machine, and how much it takes then."""

import math
from dataclasses import dataclass, replace
from typing import Self

FIRST_PAUSE_S, LONGEST_PAUSE_S = 1, 60
FORGOTTEN_S = 60
ONE_MORE_S = 10


@dataclass(frozen=True)
class BackOff:
    ends_at: float = -math.inf
    pause_s: float = 0
    attempts: int = 0
    """How many run at first, when it has ended. All of them at once may be what the machine cannot bear."""

    def after_fault(self, now: float, running: int) -> Self:
        """Attempts that fail together have met one fault."""
        if now < self.ends_at:
            return self.prolonged(now)
        pause_s = min(2 * self.pause_s, LONGEST_PAUSE_S) if now - self.ends_at < FORGOTTEN_S else FIRST_PAUSE_S
        return type(self)(now + pause_s, pause_s, max(1, running // 2))

    def prolonged(self, now: float) -> Self:
        """For a fault that is still there."""
        return replace(self, ends_at=max(self.ends_at, now + FIRST_PAUSE_S))

    def most_attempts(self, now: float) -> float:
        if now < self.ends_at:
            return 0
        return self.attempts + (now - self.ends_at) / ONE_MORE_S
