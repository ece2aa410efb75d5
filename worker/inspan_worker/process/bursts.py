"""Taking turns at bursts of git commands.

Attempts that share the processor all end their bursts late, and together, so their next ones meet again. In turns, the
first to come starts its agent first, and the last no later than it would have.
"""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Iterator

STALLED_S = 0.5


class Bursts:
    def __init__(self, at_once: int) -> None:
        self._free = at_once
        self._waiting: deque[threading.Event] = deque()
        self._moved_at = 0.0
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Wait for as long as the queue moves. A long burst, such as a first clone, holds nobody up."""
        has_turn = self._wait()
        try:
            yield
        finally:
            if has_turn:
                self._pass_on()

    def _wait(self) -> bool:
        called = threading.Event()
        with self._lock:
            if self._free:
                self._free -= 1
                self._moved_at = time.monotonic()
                return True
            self._waiting.append(called)
        while not called.wait(self._moved_at + STALLED_S - time.monotonic()):
            with self._lock:
                if not called.is_set() and time.monotonic() - self._moved_at >= STALLED_S:
                    self._waiting.remove(called)
                    return False
        return True

    def _pass_on(self) -> None:
        with self._lock:
            self._moved_at = time.monotonic()
            if self._waiting:
                self._waiting.popleft().set()
            else:
                self._free += 1
