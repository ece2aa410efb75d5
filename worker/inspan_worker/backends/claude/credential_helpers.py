"""The user's credential helpers, run outside the sandbox whenever Claude asks for one from inside."""

import asyncio
import contextlib
import json
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from inspan_worker.backends.runtime_settings import home
from inspan_worker.process.guard import Guard

CLIENT = Path(__file__).with_name("helper_client.py")
CREDENTIAL = re.compile(r"[\w.~+/=-]{16,}")
TIMEOUT_S = 180
"""Claude's own, for a helper that waits for a sign-in."""


class CredentialHelpers:
    """The sandbox can only choose among the commands that were added. It gives them no argument and no input."""

    def __init__(self, folder: Path, environ: Mapping[str, str], on_secrets: Callable[[Iterable[str]], None]) -> None:
        """The sandbox has to show `folder`, whose path must be short enough for a socket."""
        self._socket = folder / "helpers"
        # Not in the workspace, where a relative path would lead to a file that the agent wrote.
        self._guard = Guard(home(environ), environ)
        self._on_secrets = on_secrets
        self._commands: dict[bytes, str] = {}
        self._server: asyncio.Server | None = None

    def stand_in(self, command: str) -> str:
        """Return the command with which the sandbox gets this one's output."""
        number = str(len(self._commands))
        self._commands[number.encode()] = command
        return shlex.join([sys.executable, "-I", "-S", str(CLIENT), str(self._socket), number])

    async def serve(self) -> None:
        if self._commands:
            self._server = await asyncio.start_unix_server(self._answer, self._socket)

    async def aclose(self) -> None:
        if self._server:
            self._server.close()
        await self._guard.close()

    async def _answer(self, asked: asyncio.StreamReader, line: asyncio.StreamWriter) -> None:
        with contextlib.closing(line), contextlib.suppress(ConnectionError, ValueError):
            if command := self._commands.get((await asked.readline()).strip()):
                finished = await self._guard.run(["/bin/sh", "-c", command], timeout_s=TIMEOUT_S, split_stderr=True)
                self._on_secrets(CREDENTIAL.findall(finished.output))
                status = 1 if finished.status is None else finished.status
                line.write(json.dumps([status, finished.output, finished.stderr]).encode())
                await line.drain()
