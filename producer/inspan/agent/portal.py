"""The way to the one event loop on which all agents of a process run, in a thread of its own.

A runtime belongs to the loop that started it. Kept apart from the caller's, an agent outlives `asyncio.run`, and its
sync methods work inside a running loop. Whoever stops waiting for a coroutine stops it, and waits until it has.
"""

import asyncio
import concurrent.futures
import os
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from anyio import CancelScope
from anyio.from_thread import BlockingPortal

from inspan_core.errors import InputError

T = TypeVar("T")
THREAD = "inspan-agents"

_starting = threading.RLock()
# By process id, because a fork has none of its parent's threads.
_portals: dict[int, BlockingPortal] = {}
_loops: dict[int, asyncio.AbstractEventLoop] = {}


async def run(coroutine: Coroutine[Any, Any, T]) -> T:
    if _is_inside():
        return await coroutine
    return await _portal().call_async(_cancel_only_once, coroutine)


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    if _is_inside():
        coroutine.close()
        raise InputError("An async tool or hook of `run_sync` cannot call an agent's sync methods. Await instead.")
    future: concurrent.futures.Future[T] = _portal().start_task_soon(_cancel_only_once, coroutine)
    try:
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C
        concurrent.futures.wait([future])


def clean_up(coroutine: Coroutine[Any, Any, None], timeout_s: float) -> None:
    """Run a coroutine that ends what others have begun, and wait only so long. If none ever ran, it is dropped.

    This goes past the portal, whose calls wait without limit for a loop that a tool is blocking.
    """
    loop = _loops.get(os.getpid())
    if not loop:
        coroutine.close()
        return
    concurrent.futures.wait([asyncio.run_coroutine_threadsafe(coroutine, loop)], timeout_s)


async def _cancel_only_once(coroutine: Coroutine[Any, Any, T]) -> T:
    """anyio cancels again at every await, which would cut short the wait for an agent's processes to end."""
    task = asyncio.create_task(coroutine)
    try:
        await asyncio.wait([task])
    finally:
        task.cancel()
        with CancelScope(shield=True):
            await asyncio.gather(task, return_exceptions=True)
    return task.result()


def _is_inside() -> bool:
    return threading.current_thread().name == THREAD


def _portal() -> BlockingPortal:
    """Not `start_blocking_portal`, which joins its thread when it is collected: at exit or in a fork, for ever."""
    pid = os.getpid()
    with _starting:
        if pid not in _portals:
            opened: concurrent.futures.Future[BlockingPortal] = concurrent.futures.Future()
            threading.Thread(target=lambda: asyncio.run(_serve(opened)), name=THREAD, daemon=True).start()
            _portals[pid] = opened.result()
        return _portals[pid]


async def _serve(opened: "concurrent.futures.Future[BlockingPortal]") -> None:
    async with BlockingPortal() as portal:
        _loops[os.getpid()] = asyncio.get_running_loop()
        opened.set_result(portal)
        await portal.sleep_until_stopped()
