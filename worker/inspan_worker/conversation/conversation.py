"""The one layer above the backends. What must be the same on all of them is written here, once."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from typing import Any, Self

from inspan_core.errors import InputError
from inspan_worker.backends.protocol import AgentError, Done, Event, Heartbeat, Setup
from inspan_worker.backends.tools import call_back
from inspan_worker.conversation.refusals import check_setup
from inspan_worker.conversation.runtime import Runtime
from inspan_worker.conversation.turn import Turn


class Conversation:
    """A conversation with an agent on any backend.

        async with Conversation(backend_name, setup) as conversation:
            async for event in conversation.send("Fix the build."):
                print(event)
            saved = await conversation.export()

    The runtime starts with the first turn. A turn that fails, is cancelled or is cut short ends every process of the
    agent, and the next turn resumes from what was said and done until then.
    """

    def __init__(self, backend_name: str, setup: Setup, saved: bytes | None = None) -> None:
        check_setup(backend_name, setup)
        self._name = backend_name
        self._setup = setup
        self._header = f"inspan conversation 1 {backend_name}\n".encode()
        if saved and not saved.startswith(self._header):
            raise InputError(f"This conversation was not exported by the {backend_name} backend, so it cannot resume.")
        self._saved = saved.removeprefix(self._header) if saved else None
        self._runtime: Runtime | None = None
        self._turn: asyncio.Task[None] | None = None
        self._cancelled: asyncio.Task[None] | None = None
        self._stopping: asyncio.Task[None] | None = None

    async def send(self, prompt: str, **changes: Any) -> AsyncGenerator[Event, None]:
        """Run one turn. `changes` are fields of Setup for this turn only, such as `max_turns`."""
        await self._end_turn()
        setup = replace(self._setup, **changes)
        if changes:
            check_setup(self._name, setup)
        if not prompt.strip():
            raise InputError("The prompt is empty. Say what the agent should do.")
        events: asyncio.Queue[Event | Exception] = asyncio.Queue(maxsize=64)
        # A task of its own lets the turn go on, and SDKs keep their context, while this generator times the silence.
        turn = self._turn = asyncio.create_task(self._play(setup, prompt, events))
        turn.add_done_callback(lambda _: _interrupt(events) if turn.cancelled() else None)
        try:
            heard = time.monotonic()
            while True:
                try:
                    async with asyncio.timeout(setup.options.heartbeat_s):
                        event = await events.get()
                    heard = time.monotonic()
                except TimeoutError:
                    event = Heartbeat(time.monotonic() - heard)
                if isinstance(event, Exception):
                    raise event
                if setup.hooks.on_event:
                    await call_back(setup.hooks.on_event, event)
                yield event
                if isinstance(event, Done):
                    return
        finally:
            if self._turn is turn:
                await self._end_turn()

    async def run(self, prompt: str, hear: Callable[[Event], object] = lambda _: None, **changes: Any) -> Done:
        """Run one turn to its end, and show `hear` each event."""
        async with contextlib.aclosing(self.send(prompt, **changes)) as events:
            async for event in events:
                hear(event)
        assert isinstance(event, Done)
        return event

    async def models(self) -> list[str]:
        """Ask the backend which models it can use."""
        backend = (await self._start(self._setup)).backend
        if not hasattr(backend, "models"):
            raise InputError(f"The {self._name} backend cannot list its models.")
        return sorted(await backend.models())

    async def export(self) -> bytes | None:
        """Return the conversation so far, at any time, or None if there is nothing to resume."""
        if self._stopping:
            await asyncio.shield(self._stopping)
        saved = await self._runtime.backend.export() if self._runtime else self._saved
        return self._header + saved if saved else None

    async def close(self) -> None:
        await self._end_turn()
        await self._stop()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _play(self, setup: Setup, prompt: str, events: "asyncio.Queue[Event | Exception]") -> None:
        try:
            runtime = await self._start(setup)
            done = await Turn(runtime, setup, events.put).play(prompt)
            if done.finish_reason == "max_turns":
                await self._stop(mid_turn=True)
            await events.put(done)
        except asyncio.CancelledError:
            await self._stop(mid_turn=True)
            raise
        except Exception as error:  # noqa: BLE001 - raised again in the task that iterates `send`
            await self._stop(mid_turn=True)
            await events.put(error)

    async def _end_turn(self) -> None:
        if self._turn and not self._turn.done():
            # Not `cancelling()`, which is also true for the moment in which a timeout inside the turn expires.
            if self._cancelled is not self._turn:
                self._cancelled = self._turn
                self._turn.cancel()
            await asyncio.wait([self._turn])

    async def _start(self, setup: Setup) -> Runtime:
        if self._runtime and self._runtime.setup != setup:
            await self._stop()
        if self._stopping:
            await asyncio.shield(self._stopping)
        self._runtime = self._runtime or await Runtime.start(self._name, setup, self._saved)
        return self._runtime

    async def _stop(self, *, mid_turn: bool = False) -> None:
        async def stop(runtime: Runtime) -> None:
            self._saved = await runtime.stop(mid_turn=mid_turn) or self._saved

        if self._runtime:
            self._stopping, self._runtime = asyncio.create_task(stop(self._runtime)), None
        if self._stopping:
            await asyncio.shield(self._stopping)


def _interrupt(events: "asyncio.Queue[Event | Exception]") -> None:
    if events.full():
        events.get_nowait()
    events.put_nowait(AgentError("The turn was stopped: its conversation was closed, or began another turn."))
