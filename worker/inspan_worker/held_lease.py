"""A lease as a worker holds it: blocking work in a thread, waits on the shared event loop, and a way to stop them."""

import asyncio
import concurrent.futures
import contextlib
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from inspan_core.ledger.lease import Lease
from inspan_core.run.outcome import Outcome
from inspan_worker.process.host import Host

T = TypeVar("T")
WATCH_S = 0.2
NAP_S = 3


class Stop(Exception):
    """Ends an attempt before its last step."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.reason)
        self.outcome = outcome


class HeldLease:
    def __init__(self, host: Host, lease: Lease) -> None:
        self.host = host
        self.lease = lease
        self.stopped: Outcome | None = None
        self.awake_s = 0.0
        """A clock for timeouts. It runs during `wait`, and not while the machine sleeps or the process is frozen."""
        self.naps = 0
        self._task: asyncio.Task[Any] | None = None

    def stop(self, outcome: Outcome) -> None:
        """Make the present `wait`, and every later one, raise Stop. Any thread may call it; the first reason stands."""
        if self.stopped is None:
            self.stopped = outcome
            self.host.loop.call_soon_threadsafe(lambda: self._task and self._task.cancel())

    def wait(self, coroutine: Coroutine[Any, Any, T], watch: Callable[[], None] = lambda: None) -> T:
        """Run a coroutine on the loop, and call `watch` in this thread a few times a second until it ends."""
        future = asyncio.run_coroutine_threadsafe(self._stoppable(coroutine), self.host.loop)
        try:
            while not self._is_done_soon(future):
                watch()
        except BaseException:
            self.stop(Outcome("release"))
            concurrent.futures.wait([future])
            raise
        return future.result()

    def _is_done_soon(self, future: "concurrent.futures.Future[T]") -> bool:
        began = time.time()  # the wall clock: the monotonic one stands still in a sleep, and would hide it
        with contextlib.suppress(TimeoutError):
            future.exception(WATCH_S)
        passed_s = time.time() - began
        self.naps += passed_s > NAP_S
        self.awake_s += passed_s if 0 <= passed_s <= NAP_S else WATCH_S
        return future.done()

    async def _stoppable(self, coroutine: Coroutine[Any, Any, T]) -> T:
        self._task = asyncio.current_task()
        try:
            if self.stopped:
                coroutine.close()
                raise Stop(self.stopped)
            return await coroutine
        except asyncio.CancelledError:
            raise Stop(self.stopped or Outcome("again", "its agent was interrupted")) from None
        finally:
            self._task = None
