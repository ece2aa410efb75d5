"""What a check works with: a scripted model, an empty directory and agents between the two."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inspan.agent import AgentError, GoalSeekingAgent, create_agent
from inspan.testing.request import Request
from inspan.testing.scripted_model import ScriptedModel, ScriptLike

Check = Callable[["Bench"], Awaitable[None]]


def clean_environ(model: ScriptedModel, home: Path) -> dict[str, str]:
    kept = {name: os.environ[name] for name in ("PATH", "COPILOT_CLI_PATH") if name in os.environ}
    return {**kept, **model.environ(), "HOME": str(home)}


@dataclass(frozen=True)
class Subject:
    sdk: str
    model: str | None = None
    provider_options: Mapping[str, Any] = field(default_factory=lambda: {"temperature": 0.25})
    shown_as: str = '"temperature": 0.25'
    """What `provider_options` put into the JSON of a request."""
    environ: Callable[[ScriptedModel, Path], Mapping[str, str]] = clean_environ
    """Makes the whole environment from the scripted model and a scratch HOME."""
    lacks: Collection[str] = ()
    """The features that it is known not to have. Their checks have to fail."""


class Bench(contextlib.AsyncExitStack):
    def __init__(self, subject: Subject, model: ScriptedModel, directory: Path) -> None:
        super().__init__()
        self.subject = subject
        self.model = model
        self.directory = directory
        self.cwd = self.folder("work")
        self.environ = {**subject.environ(model, self.folder("home")), "WORKER_SECRET": "not-for-agents"}

    def agent(self, script: ScriptLike | None = None, **options: Any) -> GoalSeekingAgent:
        """Return an agent that is closed with the bench. `script` then serves every prompt that has no other."""
        if script:
            self.model.add("", script)
        defaults: dict[str, Any] = {
            "cwd": self.cwd,
            "environ": self.environ,
            "retry_delay_s": 0,
            "enable_memory": False,
        }
        agent = create_agent("subject", self.subject.sdk, model=self.subject.model, **defaults | options)
        self.push_async_exit(agent)
        return agent

    def folder(self, name: str) -> Path:
        (self.directory / name).mkdir()
        return self.directory / name

    @property
    def last(self) -> Request:
        return self.model.requests[-1]

    async def failure(self, work: Awaitable[object]) -> AgentError:
        try:
            result = await work
        except AgentError as error:
            return error
        raise AssertionError(f"This should have failed, but gave {result!r}")

    async def written(self, name: str) -> str:
        """Wait for an agent to write a line to a file."""
        async with asyncio.timeout(60):
            while not (self.cwd / name).exists() or not (text := (self.cwd / name).read_text()).endswith("\n"):
                await asyncio.sleep(0.02)
        return text.strip()
