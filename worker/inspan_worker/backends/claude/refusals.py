"""What Claude's stream tells of a provider's refusals."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from inspan_worker.backends.failures import LONGEST_WAIT_S, classify
from inspan_worker.backends.protocol import AgentError, Retry

FIRST_BACK_OFF_S = 0.5
LONGEST_BACK_OFF_S = 32
MOST_JITTER = 1.25
LIMITS_ON_ALL_MODELS = ("five_hour", "seven_day", "overage")
TELLING_CATEGORIES = ("billing_error", "model_not_found")


class Refusals:
    """A retry comes with a status and a wait. Only the turn's result has the provider's words."""

    def __init__(self) -> None:
        self._category: str | None = None
        self._retry_after_s: float | None = None
        self._limit: Mapping[str, Any] = {}

    def note_answer(self) -> None:
        self._category = self._retry_after_s = None

    def note_category(self, category: str) -> None:
        self._category = category

    def note_limit(self, limit: Mapping[str, Any]) -> None:
        """A subscription's limit is reached."""
        self._limit = limit

    def retry(self, message: Mapping[str, Any]) -> Iterator[Retry]:
        attempt, wait_s = message["attempt"], message["retry_delay_ms"] / 1000
        self._retry_after_s = providers_wait_s(attempt, wait_s)
        status = message.get("error_status") or 503  # a lost connection has none
        error = classify(str(message.get("error")), status, retry_after_s=self._retry_after_s)
        # The first retry of a 401 may come with a refreshed token. The next nine take three minutes.
        if (error.kind == "auth" and attempt > 1) or wait_s > LONGEST_WAIT_S:
            raise error
        # A 429 may as well be an empty quota, which must pause nobody: the result will tell.
        is_unclear = status == 429 and attempt == 1 and self._retry_after_s is None
        if not is_unclear:
            yield Retry.of(error, wait_s)

    def error(self, said: str, status: int | None) -> AgentError:
        if self._category in TELLING_CATEGORIES:
            said = f"{said} ({self._category})"
        error = classify(said, status, retry_after_s=self._retry_after_s)
        # On extra usage Claude works on past a limit, and can fail in other ways.
        left_s = self._limit.get("resetsAt", 0) - time.time()
        if error.kind == "rate_limit" and left_s > 0:
            error.retry_after_s = left_s
            if self._limit.get("rateLimitType") in LIMITS_ON_ALL_MODELS:
                error.whose = "login"
        self.note_answer()
        return error


def providers_wait_s(attempt: int, wait_s: float) -> float | None:
    """Claude waits for the longer of Retry-After and its own back-off, and does not say which it was."""
    longest_own_s = min(FIRST_BACK_OFF_S * 2.0 ** (attempt - 1), LONGEST_BACK_OFF_S) * MOST_JITTER
    return wait_s if wait_s > longest_own_s else None
