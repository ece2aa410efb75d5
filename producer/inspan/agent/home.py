"""Where an agent's conversation lives: on one event loop in a thread of its own.

A runtime belongs to the loop that started it. Kept apart from the caller's, an agent outlives `asyncio.run`, and its
sync methods work inside a running loop.
"""

import asyncio
import concurrent.futures
import os
import threading
from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import cache
from typing import Any, Generic, TypeVar

from inspan_core.errors import InputError
from inspan_worker import backends
from inspan_worker.backends.protocol import Done, Event, Hooks, Setup
from inspan_worker.backends.tools import call_back
from inspan_worker.conversation.conversation import Conversation
from inspan_worker.process.guard import Finished

T = TypeVar("T")
THREAD = "inspan-agents"
_starting = threading.RLock()


class Home:
    """An agent's conversation and guard. Its coroutines run on the agents' loop, one at a time."""

    def __init__(self, sdk: str, setup: Setup, saved: bytes | None) -> None:
        self.sdk = sdk
        self.setup = setup
        self.conversation = Conversation(sdk, setup, saved)
        self._free = asyncio.Lock()
        self._checked = False
        self._closed = False

    async def turn(self, task: str, hear: Callable[[Event], object], **changes: Any) -> Done:
        async with self._free:
            await self._check()
            return await self.conversation.run(task, hear, **changes)

    async def aside(self, task: str, **changes: Any) -> Done:
        """Ask the model outside the conversation, with no tools."""
        await self._check()
        no_tools: dict[str, Any] = {
            "mcp_servers": {},
            "builtin_tools": [] if "builtin_tools" in backends.features(self.sdk) else None,
        }
        setup = replace(self.setup, tools=(), hooks=Hooks(), options=self.setup.options.model_copy(update=no_tools))
        async with Conversation(self.sdk, setup) as conversation:
            return await conversation.run(task, **changes)

    async def verify(self, command: str) -> Finished:
        return await self.setup.guard.run(["/bin/sh", "-c", command], env=self.setup.options.env)

    async def models(self) -> list[str]:
        async with self._free:
            await self._check()
            return await self.conversation.models()

    async def reset(self) -> None:
        ended, self.conversation = self.conversation, Conversation(self.sdk, self.setup)
        await ended.close()

    async def close(self) -> None:
        self._closed = True
        async with self.setup.guard:
            await self.conversation.close()

    async def _check(self) -> None:
        if self._closed:
            raise InputError("This agent is closed. Create another; `session=` goes on from `export_session()`.")
        if not self._checked:
            setup = self.setup
            await asyncio.to_thread(
                backends.check, self.sdk, setup.environ, agent_binary=setup.agent_binary, model=setup.model
            )
            self._checked = True


class Caller:
    """Sends async tools and hooks back to the loop that awaits the agent, where their locks and connections belong."""

    def __init__(self) -> None:
        self.loop: asyncio.AbstractEventLoop | None = None

    def wrap(self, function: Callable[..., Any]) -> Callable[..., Any]:
        async def call(*arguments: Any, **keywords: Any) -> Any:
            work = call_back(function, *arguments, **keywords)
            return await (asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self.loop)) if self.loop else work)

        return call


class Work(Generic[T]):
    """A coroutine that runs on the agents' loop. Whoever stops waiting for it stops it, and waits until it has."""

    def __init__(self, coroutine: Coroutine[Any, Any, T]) -> None:
        self.ended: concurrent.futures.Future[T] = concurrent.futures.Future()
        self.ended.set_running_or_notify_cancel()
        self._task: asyncio.Task[T] | None = None
        _loop().call_soon_threadsafe(self._start, coroutine)

    def result(self) -> T:
        if threading.current_thread().name == THREAD:
            raise InputError("An async tool or hook of `run_sync` cannot call an agent's sync methods. Await instead.")
        try:
            return self.ended.result()
        finally:
            self._cancel()
            concurrent.futures.wait([self.ended])

    async def wait(self) -> T:
        try:
            return await asyncio.wrap_future(self.ended)
        finally:
            await self.stop()

    async def stop(self) -> None:
        if not self.ended.done():
            self._cancel()
            await asyncio.gather(asyncio.wrap_future(self.ended), return_exceptions=True)

    def _start(self, coroutine: Coroutine[Any, Any, T]) -> None:
        self._task = asyncio.create_task(coroutine)
        self._task.add_done_callback(self._finish)

    def _cancel(self) -> None:
        _loop().call_soon_threadsafe(lambda: self._task and self._task.cancel())

    def _finish(self, task: "asyncio.Task[T]") -> None:
        if error := concurrent.futures.CancelledError() if task.cancelled() else task.exception():
            self.ended.set_exception(error)
        else:
            self.ended.set_result(task.result())


def abandon(home: Home) -> None:
    """Close an agent that nobody closed. The garbage collector calls this, on any thread."""
    closing = Work(home.close())
    if threading.current_thread().name != THREAD:
        concurrent.futures.wait([closing.ended], timeout=2)


def _loop() -> asyncio.AbstractEventLoop:
    with _starting:
        return _loop_of(os.getpid())


@cache
def _loop_of(pid: int) -> asyncio.AbstractEventLoop:
    """A forked process has none of its parent's threads."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=THREAD, daemon=True).start()
    return loop
