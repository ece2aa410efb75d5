"""The SDK's client, which blocks and calls back on its own thread, as an object of the event loop."""

import asyncio
import contextlib
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

from openai_codex.client import CodexClient, CodexConfig
from openai_codex.errors import CodexError
from openai_codex.models import Notification, UnknownNotification
from pydantic import RootModel

from inspan_worker.backends.failures import classify
from inspan_worker.backends.protocol import AgentError
from inspan_worker.backends.tools import clip

Json = dict[str, Any]
Result = TypeVar("Result")


class AppServer:
    """`hear` gets the notifications and `answer` the requests, in the order in which Codex sent them."""

    def __init__(
        self, launcher: Path, hear: Callable[[str, Json], None], answer: Callable[[str, Json], Awaitable[Json]]
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._hear = hear
        self._answer = answer
        self._answering: asyncio.Task[Json] | None = None
        self._is_closed = False
        config = CodexConfig(codex_bin=str(launcher), client_name="inspan", client_title="inspan")
        self._client = OverheardClient(config, self._on_request, self._on_notification)
        self._client.start()
        self._ended = _in_thread(self._client.wait_for_end)

    async def initialize(self) -> None:
        await self._call(self._client.initialize)

    async def request(self, method: str, params: Mapping[str, Any]) -> Json:
        reply = await self._call(lambda: self._client.request(method, dict(params), response_model=RootModel[Json]))
        return reply.root

    async def while_alive(self, work: "asyncio.Future[Result]") -> Result:
        either: list[asyncio.Future[Any]] = [work, self._ended]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not work.done():
                raise AgentError(f"Codex ended in the middle of its work: {clip(self._ended.result(), 2000)}")
            return work.result()
        finally:
            work.cancel()

    async def close(self) -> None:
        self._is_closed = True
        if self._answering:
            self._answering.cancel()
        await _in_thread(self._client.close)

    async def _call(self, function: Callable[[], Result]) -> Result:
        try:
            return await self.while_alive(_in_thread(function))
        except (CodexError, OSError) as error:
            raise classify(f"Codex failed: {clip(str(error), 2000)}", 400) from error

    def _on_notification(self, method: str, params: Json) -> None:
        self._loop.call_soon_threadsafe(self._hear, method, params)

    def _on_request(self, method: str, params: Json | None) -> Json:
        """The SDK reads nothing further until this returns."""

        async def answer() -> Json:
            if self._is_closed:
                raise asyncio.CancelledError
            self._answering = asyncio.current_task()
            return await self._answer(method, params or {})

        return asyncio.run_coroutine_threadsafe(answer(), self._loop).result()


class OverheardClient(CodexClient):
    """The SDK sorts notifications by turn, and drops those of a subagent's turns. A budget needs them all."""

    def __init__(
        self, config: CodexConfig, on_request: Callable[[str, Json | None], Json], hear: Callable[[str, Json], None]
    ) -> None:
        super().__init__(config, on_request)
        self._hear = hear

    def wait_for_end(self) -> str:
        """Return the program's last words."""
        try:
            while True:
                self.next_notification()
        except Exception as error:  # noqa: BLE001 - whatever has stopped the SDK's reader
            return str(error)

    def close(self) -> None:
        """The SDK leaves the pipes to the garbage collector, and stops at one that is broken."""
        if not (process := self._proc):
            return
        with contextlib.suppress(OSError):
            super().close()
        process.kill()
        process.wait()
        for pipe in filter(None, [process.stdin, process.stdout, process.stderr]):
            with contextlib.suppress(OSError):
                pipe.close()

    def _coerce_notification(self, method: str, params: object) -> Notification:
        self._hear(method, params if isinstance(params, dict) else {})
        return Notification(method, UnknownNotification({}))


def _in_thread(function: Callable[[], Result]) -> "asyncio.Future[Result]":
    """Not in a pool: Python waits for a pool's threads when it exits, and these may wait for ever."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:  # noqa: BLE001 - raised again where the future is awaited
            future.set_exception(error)

    threading.Thread(target=run, name="inspan-codex", daemon=True).start()
    return asyncio.wrap_future(future)
