"""The guard runs every process that acts for an attempt, and ends them all, however the attempt ends."""

import asyncio
import contextlib
import marshal
import math
import os
import shlex
import sys
import tempfile
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, STDOUT
from typing import Any, Self

from inspan_worker.in_use import SOCKETS, TEMPORARY_PREFIX, temporary
from inspan_worker.machine.caps import ProcessFamily
from inspan_worker.machine.gauges import process_limit_of_commands
from inspan_worker.process.output import Listener, Output
from inspan_worker.sandbox.sandbox import Sandbox, with_loader_variables_inside

# Imported, the keeper starts from its bytecode. As a script it would be compiled for every command.
START = "import sys; sys.path.append(sys.argv.pop(1)); import keeper; keeper.main()"
KEEPER = [sys.executable, "-I", "-S", "-c", START, str(Path(__file__).parent)]
SETTLE_S = 1


@dataclass(frozen=True)
class Finished:
    status: int | None
    """The exit status; None if the command ran out of time."""
    output: str
    """The end of stdout, with stderr mixed in unless that was asked for apart."""
    stderr: str = ""
    dropped_bytes: int = 0


class Guard:
    """Runs commands in one directory and one environment.

        async with Guard(workspace, env) as guard:
            finished = await guard.run(["make", "test"])

    A command's background processes live until the guard closes. They also end if this process dies, or if its event
    loop stands still for `patience_s`.
    """

    def __init__(
        self,
        cwd: Path,
        env: Mapping[str, str],
        *,
        root: Path | None = None,
        scratch: Callable[[], Path] | None = None,
        patience_s: float | None = None,
        sandbox: Callable[[], Sandbox] | None = None,
        family: ProcessFamily | None = None,
    ) -> None:
        self.cwd = cwd
        self.root = root or cwd
        """The top of the files that its commands are to work on."""
        self.env = dict(env)
        self.sandbox = sandbox
        """Returns the layout, which takes longer to work out than an attempt that starts no process takes to run."""
        self._scratch = scratch or cache(self._own_scratch)
        self._patience_s = patience_s
        self._family = family or ProcessFamily()
        self._launches: list[tuple[list[str], dict[str, str], bool]] = []
        self._keepers: dict[asyncio.StreamWriter, asyncio.Event] = {}
        self._outputs: weakref.WeakSet[Output] = weakref.WeakSet()
        self._listening: asyncio.Future[asyncio.Server] | None = None
        self._socket = ""
        self._closed = False
        self._cleanup = contextlib.ExitStack()

    @property
    def is_used(self) -> bool:
        return bool(self._launches)

    @property
    def scratch(self) -> Path:
        """A directory outside the workspace for the commands' own files. It stands in one that they cannot see."""
        return self._scratch()

    async def run(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        stdin: bytes | None = None,
        timeout_s: float | None = None,
        on_output: Listener | None = None,
        split_stderr: bool = False,
        on_stderr: Listener | None = None,
        abrupt: bool = False,
    ) -> Finished:
        """Run a command to its end. `env` adds to the guard's environment.

        A command that is stopped gets SIGTERM and a moment to clean up. An agent runtime would use that moment for
        another model call, so it is started `abrupt`, and killed at once.
        """
        keeper = await self._register(argv, env, abrupt)
        outputs, earlier_hits = [], len(self._family.hits)
        with contextlib.ExitStack() as ours:
            for listener in [on_output, on_stderr] if split_stderr else [on_output]:
                outputs.append(Output(listener))
                ours.callback(os.close, outputs[-1].writer)
            self._outputs.update(outputs)
            source = None if stdin is None else ours.enter_context(tempfile.TemporaryFile())
            if source:
                source.write(stdin or b"")
                source.seek(0)
            front = await asyncio.create_subprocess_exec(
                *keeper,
                stdin=source or DEVNULL,
                stdout=outputs[0].writer,
                stderr=outputs[1].writer if split_stderr else STDOUT,
                start_new_session=True,
            )
        try:
            status = await _exit_status(front, timeout_s)
        finally:
            if front.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    front.kill()
                await front.wait()
        for hit in self._family.hits[earlier_hits:][:1]:
            outputs[-1].add(f"\ninspan: {hit}\n".encode())
        texts = [output.finish() for output in outputs]
        return Finished(status, texts[0], "".join(texts[1:]), outputs[0].dropped_bytes)

    async def launcher(
        self, argv: Sequence[str], *, env: Mapping[str, str] | None = None, abrupt: bool = False
    ) -> Path:
        """Return an executable that runs `argv` under this guard, for a library that starts the process itself.

        Arguments and standard streams pass through. Of the caller's variables, only those pass that the library has
        added to this process's own, or changed.
        """
        keeper = await self._register(argv, env, abrupt)
        # Not in `scratch`, where an agent can write: this file runs outside the sandbox.
        path = self._temporary_directory(self.scratch.parent) / Path(argv[0]).name
        path.write_text(f'#!/bin/sh\nexec {shlex.join(keeper)} "$@"\n')
        path.chmod(0o700)
        return path

    def child(self, cwd: Path, env: Mapping[str, str], sandbox: Callable[[], Sandbox] | None = None) -> "Guard":
        """Return a guard like this one, whose processes can be ended apart. The caller closes it; `scratch` stays."""
        sandbox = sandbox or self.sandbox
        return Guard(
            cwd,
            {**self.env, **env},
            root=self.root,
            scratch=self._scratch,
            patience_s=self._patience_s,
            sandbox=sandbox,
            family=self._family,
        )

    def outside(self, path: Path) -> Path:
        """Return where this process finds what the guard's commands know as `path`."""
        return self.sandbox().outside(path) if self.sandbox else path

    async def is_busy(self) -> bool:
        """Whether a command has left a process running. A keeper takes a moment to follow the last one."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(SETTLE_S):
                await self._keepers_gone()
        return bool(self._keepers)

    async def close(self) -> None:
        """End every process, and return when they are gone."""
        self._closed = True
        if self._listening:
            (await self._listening).close()
        for line in self._keepers:
            with contextlib.suppress(OSError):
                line.write_eof()
        await self._keepers_gone()
        for output in self._outputs:
            output.close()
        self._cleanup.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _keepers_gone(self) -> None:
        for gone in list(self._keepers.values()):
            await gone.wait()

    async def _register(self, argv: Sequence[str], env: Mapping[str, str] | None, abrupt: bool) -> list[str]:
        if not self._listening:
            self._scratch()  # which the command's variables may name
            self._socket = str(self._temporary_directory(SOCKETS) / "guard")
            self._listening = asyncio.ensure_future(asyncio.start_unix_server(self._serve, self._socket))
        await asyncio.shield(self._listening)
        self._launches.append(
            (self.sandbox().command(argv, self.cwd) if self.sandbox else list(argv), dict(env or {}), abrupt)
        )
        return [*KEEPER, self._socket, str(len(self._launches) - 1)]

    async def _serve(self, keeper: asyncio.StreamReader, line: asyncio.StreamWriter) -> None:
        """Tell a keeper what to run, then show it that this process is alive until it hangs up."""
        gone = self._keepers[line] = asyncio.Event()
        pid = 0
        try:
            request = await keeper.readexactly(int.from_bytes(await keeper.readexactly(4)))
            if self._closed:
                return
            reply = marshal.dumps(self._orders(*marshal.loads(request)))
            line.write(len(reply).to_bytes(4) + reply)
            pid = int.from_bytes(await keeper.readexactly(4))
            self._family.keepers.add(pid)
            while not keeper.at_eof():
                try:
                    await asyncio.wait_for(keeper.read(), self._patience_s and self._patience_s / 4)
                except TimeoutError:
                    if not self._closed:
                        line.write(b".")
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            self._family.keepers.discard(pid)
            line.close()
            del self._keepers[line]
            gone.set()

    def _orders(self, launch: str, arguments: list[str], inherited: dict[bytes, bytes]) -> tuple[Any, ...]:
        argv, own, abrupt = self._launches[int(launch)]
        added = {
            os.fsdecode(name): os.fsdecode(value) for name, value in inherited.items() if os.environb.get(name) != value
        }
        env = {**self.env, **own, **added, "PWD": str(self.cwd)}
        if self.sandbox:
            argv, env = with_loader_variables_inside(argv, env)
        return [*argv, *arguments], env, str(self.cwd), self._patience_s, abrupt, process_limit_of_commands(), sys.path

    def _own_scratch(self) -> Path:
        (scratch := self._temporary_directory(None) / "scratch").mkdir()
        return scratch

    def _temporary_directory(self, parent: Path | None) -> Path:
        return self._cleanup.enter_context(temporary(Path(tempfile.mkdtemp(prefix=TEMPORARY_PREFIX, dir=parent))))


async def _exit_status(process: asyncio.subprocess.Process, timeout_s: float | None) -> int | None:
    """Time is counted a second at a go, so that a machine's sleep counts as one."""
    left_s = math.inf if timeout_s is None else timeout_s
    while left_s > 0:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(left_s, 1)):
                return await process.wait()
        left_s -= 1
    return None
