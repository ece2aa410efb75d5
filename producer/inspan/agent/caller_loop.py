"""The way back from the agents' loop to the caller's."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from inspan_worker.backends.tools import call_back


class CallerLoop:
    """Sends async tools and hooks to the loop that awaits the turn, where their locks and connections belong."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None

    @contextmanager
    def awaiting_on(self, loop: asyncio.AbstractEventLoop | None) -> Iterator[None]:
        """A sync caller has no loop to offer, so its tools and hooks stay on the agents'."""
        self._loop = loop
        try:
            yield
        finally:
            self._loop = None

    def wrap(self, function: Callable[..., Any]) -> Callable[..., Any]:
        async def call(*arguments: Any, **keywords: Any) -> Any:
            coroutine = call_back(function, *arguments, **keywords)
            if not self._loop:
                return await coroutine
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, self._loop))

        return call
