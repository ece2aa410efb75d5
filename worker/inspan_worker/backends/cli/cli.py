"""The `cli` backend: the claude, copilot and codex programs, or any other as `BINARY -p PROMPT`."""

import asyncio
import codecs
from collections.abc import AsyncIterator
from pathlib import Path

from inspan_core.errors import InputError
from inspan_worker.backends.cli.families import family_of
from inspan_worker.backends.cli.launch import LAUNCHES
from inspan_worker.backends.cli.lines import Lines
from inspan_worker.backends.cli.login import find_binary
from inspan_worker.backends.failures import classify
from inspan_worker.backends.family import Family
from inspan_worker.backends.protocol import AgentError, Done, Event, Setup, Text, Usage
from inspan_worker.backends.relay import Relay
from inspan_worker.backends.tools import clip
from inspan_worker.process.guard import Finished

MOST_ARGUMENT_BYTES = 128 * 1024 - 1


class Cli:
    """Each turn is a process of its own, which knows nothing of earlier turns."""

    def __init__(self, setup: Setup, saved: bytes | None) -> None:
        self.setup = setup
        self.binary = find_binary(setup.environ, setup.agent_binary)
        self.family = family_of(setup.agent_binary)
        if setup.model and not self.family:
            raise InputError(f"There is no known way to give {setup.agent_binary} a model. Leave the model out.")

    def send(self, prompt: str) -> AsyncIterator[Event]:
        relay = Relay()
        if self.setup.instructions:
            prompt = f"{self.setup.instructions}\n\n{prompt}"
        if self.family:
            return relay.during(self._known(self.family, prompt, relay))
        return relay.during(self._any(prompt, relay))

    async def export(self) -> None:
        return None

    async def close(self) -> None:
        pass

    async def _any(self, prompt: str, relay: Relay) -> Done:
        if len(prompt.encode()) > MOST_ARGUMENT_BYTES or "\0" in prompt:
            raise AgentError(
                f"{self.setup.agent_binary} takes its prompt as an argument, which holds at most 128 KB and no NUL. "
                "Put the text in a file of the repository, and name that in the task."
            )
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        finished = await self.setup.guard.run(
            [self.binary, "-p", prompt], on_output=lambda chunk: relay.offer(Text(decode(chunk))), split_stderr=True
        )
        relay.put(Usage())
        if finished.status:
            raise AgentError(self._exit_message(finished))
        return Done(finished.output.strip())

    async def _known(self, family: Family, prompt: str, relay: Relay) -> Done:
        login = await asyncio.to_thread(family.find_login, self.setup.environ)
        launch = await asyncio.to_thread(LAUNCHES[family.name], self.setup, dict(login.env))
        lines = Lines(launch.reader, relay)
        argv = [self.binary, *launch.arguments]
        if self.setup.model:
            argv.append(f"--model={self.setup.model}")
        async with launch.surroundings:
            finished = await self.setup.guard.run(
                argv, env=launch.env, stdin=prompt.encode(), on_output=lines.feed, split_stderr=True, abrupt=True
            )
        lines.feed(b"\n")
        for usage in launch.usage() if lines.understood else [Usage()]:
            relay.put(usage)
        if finished.status and not launch.reader.ended:
            raise classify(self._exit_message(finished))
        # A wrapper that is named after a family may print plain text.
        done = launch.reader.done() if lines.understood else Done(finished.output.strip())
        if finished.status and done.finish_reason == "stop":
            raise classify(self._exit_message(finished))
        return done

    def _exit_message(self, finished: Finished) -> str:
        said = clip(finished.stderr.strip() or finished.output.strip(), 2000)
        return f"{Path(self.binary).name} exited with status {finished.status}: {said}".removesuffix(": ")
