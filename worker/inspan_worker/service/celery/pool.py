"""A thread pool for Celery, fit for long tasks."""

import threading
from collections.abc import Callable
from typing import Any

from celery.concurrency.base import BasePool, apply_target

from inspan_core.settings import MOST_SLOTS

SUCCEEDED = (0, None, 0)
"""What Celery's tracer returns: whether the task failed, its value and its time."""


class Pool(BasePool):  # type: ignore[misc]
    """Celery takes a message only while fewer than `limit` tasks run, so `limit` alone sizes the pool.

    Each task has a thread of its own. Celery's pool would keep one that it could start no thread for, and its slot.
    """

    limit: int
    on_no_thread: Callable[[], None]
    body_can_be_buffer = True
    signal_safe = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._threads: set[threading.Thread] = set()
        self._hub: Any = None

    def register_with_event_loop(self, hub: Any) -> None:
        self._hub = hub

    def on_apply(
        self, target: Any, args: Any, kwargs: Any, callback: Any = None, accept_callback: Any = None, **_: Any
    ) -> None:
        def apply(task: Any) -> None:
            try:
                apply_target(task, args, kwargs, callback, accept_callback)
            finally:
                self._threads.discard(thread)
                self.wake()

        thread = threading.Thread(target=apply, args=[target], name="slot")
        self._threads.add(thread)
        try:
            thread.start()
        except RuntimeError:
            self.on_no_thread()
            apply(lambda *_, **__: SUCCEEDED)  # a heartbeat sends the wake-up again

    def on_stop(self) -> None:
        for thread in self._threads.copy():
            thread.join()

    def grow(self, n: int = 1) -> None:
        self.limit = min(self.limit + n, MOST_SLOTS)

    def shrink(self, n: int = 1) -> None:
        self.limit = max(self.limit - n, 1)

    def wake(self) -> None:
        """Without this, Celery notices a free slot only at its next timer, up to a second later."""
        if self._hub:
            self._hub.call_soon(lambda: None)
