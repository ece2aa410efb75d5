"""A lease as a worker has it: blocking work in a thread, waits on the shared event loop, and a way to stop them."""

import asyncio
import concurrent.futures
import contextlib
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from inspan_core.ledger.lease import Lease
from inspan_core.run.outcome import Outcome

T = TypeVar("T")
WATCH_S = 0.2
SLEEP_S = 3
"""A wait that takes this much longer than it should shows that the machine slept, or the process was frozen."""


class Stop(Exception):
    """Ends an attempt before its last step."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(str(outcome))
        self.outcome = outcome


class HeldLease:
    def __init__(self, lease: Lease, loop: asyncio.AbstractEventLoop) -> None:
        self.lease = lease
        self.stopped: Outcome | None = None
        self.awake_s = 0.0
        """A clock for timeouts. It runs during `wait`, and not while the machine sleeps."""
        self.sleeps = 0
        self._loop = loop
        self._task: asyncio.Task[Any] | None = None

    def stop(self, outcome: Outcome) -> None:
        """Make the present `wait`, and every later one, raise Stop. Any thread may call it; the first reason stands."""
        if self.stopped is None:
            self.stopped = outcome
            self._loop.call_soon_threadsafe(self._cancel)

    def wait(self, coroutine: Coroutine[Any, Any, T], watch: Callable[[], None] = lambda: None) -> T:
        """Run a coroutine on the loop, and call `watch` in this thread a few times a second until it ends."""
        future = asyncio.run_coroutine_threadsafe(self._stoppable(coroutine), self._loop)
        try:
            while not self._is_done_soon(future):
                watch()
        except BaseException:
            self.stop(Outcome.of("release", "worker_stopped", "its worker could not go on"))
            concurrent.futures.wait([future])
            raise
        return future.result()

    def _cancel(self) -> None:
        if self._task:
            self._task.cancel()

    def _is_done_soon(self, future: "concurrent.futures.Future[T]") -> bool:
        began = time.time()  # the wall clock: the monotonic one stands still in a sleep, and would hide it
        with contextlib.suppress(TimeoutError):
            future.exception(WATCH_S)
        passed_s = time.time() - began
        if passed_s > SLEEP_S:
            self.sleeps += 1
        self.awake_s += passed_s if 0 <= passed_s <= SLEEP_S else WATCH_S
        return future.done()

    async def _stoppable(self, coroutine: Coroutine[Any, Any, T]) -> T:
        self._task = asyncio.current_task()
        try:
            if self.stopped:
                coroutine.close()
                raise Stop(self.stopped)
            return await coroutine
        except asyncio.CancelledError:
            raise Stop(self.stopped or Outcome.of("again", "agent_error", "its agent was interrupted")) from None
        finally:
            self._task = None
