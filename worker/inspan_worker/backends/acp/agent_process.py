"""An agent's process under the guard, as a transport of the protocol's messages."""

import asyncio
import contextlib
import json
from subprocess import PIPE
from typing import Any, Self

from inspan_worker.backends.acp.launch import AcpLaunch
from inspan_worker.backends.protocol import AgentError
from inspan_worker.process.guard import Guard

MOST_MESSAGE_BYTES = 64 * 2**20
MOST_JUNK_LINES = 10_000
LAST_WORDS_BYTES = 2000
EXIT_WAIT_S = 2


class AgentProcess:
    """The SDK's own transport takes a line of any length, and forgets what is no message: often why an agent died."""

    def __init__(self, name: str, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._name = name
        self._process = process
        self._stdin = process.stdin
        self._stdout = process.stdout
        self._last_words = b""
        self._fault: str | None = None
        self._listening = asyncio.create_task(self._listen(process.stderr))

    @classmethod
    async def start(cls, guard: Guard, launch: AcpLaunch) -> Self:
        launcher = await guard.launcher(launch.argv, env=launch.env, abrupt=True)
        process = await asyncio.create_subprocess_exec(
            launcher, stdin=PIPE, stdout=PIPE, stderr=PIPE, env={}, limit=MOST_MESSAGE_BYTES, start_new_session=True
        )
        return cls(launch.name, process)

    async def send(self, message: dict[str, Any]) -> None:
        self.send_now(message)
        await self._stdin.drain()

    def send_now(self, message: dict[str, Any]) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any] | None:
        for _ in range(MOST_JUNK_LINES):
            try:
                line = await self._stdout.readline()
            except ValueError:
                self._fault = f"sent a line of over {MOST_MESSAGE_BYTES // 2**20} MB"
                return None
            if not line:
                return None
            with contextlib.suppress(ValueError, RecursionError):
                message = json.loads(line)
                if isinstance(message, dict) and "jsonrpc" in message:
                    return message
            self._note(line)
        self._fault = "keeps printing what is not the Agent Client Protocol"
        return None

    async def close(self) -> None:
        self._stdin.close()

    async def wait(self) -> None:
        """Return when the process is gone. The guard ends one that does not go by itself."""
        while await self._stdout.read(2**20):  # else its pipe stays open
            pass
        await self._listening
        await self._process.wait()

    async def gone(self) -> AgentError:
        """Say why the agent no longer answers."""
        if not self._fault:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(EXIT_WAIT_S):
                    await asyncio.shield(self._listening)
                    await self._process.wait()
        status = self._process.returncode
        ending = "closed its output" if status is None else f"exited with status {status}"
        return self.error(self._fault or f"{ending} before it had answered")

    def error(self, what_it_did: str) -> AgentError:
        said = self._last_words.decode(errors="replace").strip()
        return AgentError(f"{self._name} {what_it_did}" + (f": {said}" if said else "."))

    async def _listen(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(2**16):
            self._note(chunk)

    def _note(self, output: bytes) -> None:
        self._last_words = (self._last_words + output)[-LAST_WORDS_BYTES:]
