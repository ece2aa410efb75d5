"""A running backend, with all that was started for it."""

import asyncio
import contextlib
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from inspan_core.errors import InputError
from inspan_worker import backends
from inspan_worker.backends.protocol import Backend, Setup
from inspan_worker.conversation.instructions import with_system_prompt
from inspan_worker.conversation.refusals import check_tools
from inspan_worker.conversation.supervisor import Supervisor
from inspan_worker.process.guard import Guard

POLITE_S = 0.1
"""How long a runtime has to end by itself. SDKs wait for seconds, and an agent must stop within one."""


@dataclass(frozen=True)
class Runtime:
    backend: Backend
    features: frozenset[str]
    supervisor: Supervisor
    setup: Setup
    guard: Guard
    cleanup: contextlib.AsyncExitStack

    @classmethod
    async def start(cls, name: str, setup: Setup, saved: bytes | None) -> Self:
        backend_type = backends.LOADED.get(name) or await asyncio.to_thread(backends.load, name)
        cwd = Path(os.path.normpath(setup.guard.cwd / setup.options.cwd))
        is_inside = setup.options.cwd == "." or cwd.resolve().is_relative_to(setup.guard.root.resolve())
        if not (is_inside and cwd.is_dir()):
            raise InputError(f"The agent's cwd, {setup.options.cwd!r}, is not a directory in {setup.guard.cwd}.")
        async with contextlib.AsyncExitStack() as cleanup:
            guard = await cleanup.enter_async_context(setup.guard.child(cwd, setup.options.env))
            supervisor = Supervisor(setup.hooks, setup.tools)
            tools = [*setup.tools, *supervisor.tools]
            if setup.options.mcp_servers:
                mcp_tools = await asyncio.to_thread(backends.import_late, f"{__package__}.mcp_tools:mcp_tools")
                tools += await cleanup.enter_async_context(mcp_tools(setup.options.mcp_servers, guard))
            check_tools(tools)
            info = backends.info(name, setup.agent_binary)
            instructed = await with_system_prompt(info, setup)
            ready = replace(instructed, guard=guard, tools=tools, permit=supervisor.permit)
            backend = backend_type(ready, saved)
            return cls(backend, info.features, supervisor, setup, guard, cleanup.pop_all())

    async def stop(self, *, mid_turn: bool) -> bytes | None:
        """End every process first, so that nothing happens that the returned conversation does not know of."""
        async with self.cleanup:
            if mid_turn:  # a runtime that is asked politely goes on calling its model meanwhile
                await self.guard.close()
            closing = asyncio.create_task(self.backend.close())
            await asyncio.wait([closing], timeout=POLITE_S)
            await self.guard.close()
            await closing
            return await self.backend.export()
