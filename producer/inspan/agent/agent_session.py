"""The side of an agent that lives on the agents' loop."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from inspan.agent.caller_loop import CallerLoop
from inspan_core.errors import InputError
from inspan_core.run.gate_run import GateRun
from inspan_worker import backends
from inspan_worker.backends.protocol import Done, Event, Hooks, Setup
from inspan_worker.conversation.conversation import Conversation
from inspan_worker.gates.gate_runner import run_gate


class AgentSession:
    """An agent's conversation and guard. Its coroutines are run through `portal`, and its turns one at a time."""

    def __init__(self, sdk: str, setup: Setup, saved: bytes | None, caller: CallerLoop) -> None:
        self.sdk = sdk
        self._setup = setup
        self._caller = caller
        self._conversation = Conversation(sdk, setup, saved)
        self._turn_lock = asyncio.Lock()
        self._is_checked = False
        self._is_closed = False

    async def turn(
        self, task: str, hear: Callable[[Event], object], loop: asyncio.AbstractEventLoop | None, **changes: Any
    ) -> Done:
        """`loop` is the one that awaits this turn, if any does. `changes` are fields of Setup."""
        async with self._turn_lock:
            await self._require_usable()
            with self._caller.awaiting_on(loop):
                return await self._conversation.run(task, hear, **changes)

    async def ask_aside(self, task: str, **changes: Any) -> Done:
        """Ask the model outside the conversation, with no tools."""
        await self._require_usable()
        no_tools: dict[str, Any] = {"mcp_servers": {}, "builtin_tools": None}
        if "builtin_tools" in backends.features(self.sdk):
            no_tools["builtin_tools"] = []
        options = self._setup.options.model_copy(update=no_tools)
        setup = replace(self._setup, tools=(), hooks=Hooks(), options=options)
        async with Conversation(self.sdk, setup) as conversation:
            return await conversation.run(task, **changes)

    async def verify(self, command: str) -> GateRun:
        return await run_gate(self._setup.guard, command, env=self._setup.options.env)

    async def models(self) -> list[str]:
        async with self._turn_lock:
            await self._require_usable()
            return await self._conversation.models()

    async def export(self) -> bytes | None:
        return await self._conversation.export()

    async def reset(self) -> None:
        ended = self._conversation
        self._conversation = Conversation(self.sdk, self._setup)
        await ended.close()

    async def close(self) -> None:
        self._is_closed = True
        async with self._setup.guard:
            await self._conversation.close()

    async def _require_usable(self) -> None:
        if self._is_closed:
            raise InputError("This agent is closed. Create another; `session=` goes on from `export_session()`.")
        if not self._is_checked:
            setup = self._setup
            await asyncio.to_thread(
                backends.check, self.sdk, setup.environ, agent_binary=setup.agent_binary, model=setup.model
            )
            self._is_checked = True
