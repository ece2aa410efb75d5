"""Celery's thread pool, fit for long tasks."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from celery.concurrency.thread import TaskPool

from inspan_core.settings import MOST_SLOTS


class Pool(TaskPool):  # type: ignore[misc]
    """Celery takes a message only while fewer than `limit` tasks run, so `limit` alone sizes the pool."""

    limit: int

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.executor = ThreadPoolExecutor(MOST_SLOTS, thread_name_prefix="slot")
        self._hub: Any = None

    def register_with_event_loop(self, hub: Any) -> None:
        self._hub = hub

    def on_apply(self, *args: Any, **kwargs: Any) -> Any:
        result = super().on_apply(*args, **kwargs)
        result.f.add_done_callback(lambda _: self.wake())
        return result

    def grow(self, n: int = 1) -> None:
        self.limit = min(self.limit + n, MOST_SLOTS)

    def shrink(self, n: int = 1) -> None:
        self.limit = max(self.limit - n, 1)

    def wake(self) -> None:
        """Without this, Celery notices a free slot only at its next timer, up to a second later."""
        if self._hub:
            self._hub.call_soon(lambda: None)
