"""For how long a command is repeated."""

import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

from redis.backoff import ConstantBackoff
from redis.retry import Retry

T = TypeVar("T")
RETRY_S = 0.25
WITHOUT_END = -1


class Patience(Retry):
    """Counts seconds from the first failure. redis-py counts tries, each of which may take a whole timeout."""

    def __init__(self, seconds: float) -> None:
        super().__init__(ConstantBackoff(RETRY_S), WITHOUT_END if seconds else 0)
        self._seconds = seconds

    def call_with_retry(
        self,
        do: Callable[[], T],
        fail: Callable[..., Any],
        is_retryable: Callable[[Exception], bool] | None = None,
        with_failure_count: bool = False,
    ) -> T:
        deadline = math.inf

        def fail_or_give_up(error: Exception, *count: int) -> None:
            nonlocal deadline
            fail(error, *count)
            deadline = min(deadline, time.monotonic() + self._seconds)
            if time.monotonic() >= deadline:
                raise error

        return super().call_with_retry(do, fail_or_give_up, is_retryable, with_failure_count)
