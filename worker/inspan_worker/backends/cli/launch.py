"""How each known program is called. Each rejects the others' flags, and without its own does nothing and exits 0."""

import json
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from inspan_worker.backends.claude import claude_stream
from inspan_worker.backends.claude.project_parts import ProjectParts
from inspan_worker.backends.claude.sandboxed_settings import sandboxed_settings
from inspan_worker.backends.codex.codex_stream import CodexStream
from inspan_worker.backends.codex.login import read_config
from inspan_worker.backends.codex.settings import as_arguments, for_any_call
from inspan_worker.backends.copilot import copilot_stream
from inspan_worker.backends.copilot.usage import usage_of
from inspan_worker.backends.protocol import Done, Event, Setup, Usage
from inspan_worker.backends.transcripts import read_transcript


class Reader(Protocol):
    @property
    def ended(self) -> bool:
        """Whether the program has said how its turn ended."""

    def read(self, message: Mapping[str, Any], /) -> Iterator[Event]: ...

    def done(self) -> Done: ...


@dataclass(frozen=True)
class Launch:
    """The prompt, which holds the repository's instructions, goes to stdin."""

    arguments: list[str]
    reader: Reader
    env: dict[str, str] = field(default_factory=dict)
    usage: Callable[[], Iterable[Usage]] = tuple
    """What was spent, from a program that says so only when it has ended."""
    surroundings: AbstractAsyncContextManager[None] = field(default_factory=nullcontext)
    """What it needs while it runs."""


def claude(setup: Setup, login_env: dict[str, str]) -> Launch:
    tools = ",".join(name for names in claude_stream.TOOLS.values() for name in names)
    forbidden = list(claude_stream.INTERACTIVE_TOOLS)
    if not _may_start_agents(setup.guard.env):  # as under a budget: the binary counts their calls only at its end
        forbidden += [*claude_stream.TOOLS["subagent"], "Workflow"]
    arguments = [
        *["-p", "--output-format=stream-json", "--verbose", "--include-partial-messages", "--no-session-persistence"],
        # Not --dangerously-skip-permissions, which root may not use.
        *["--permission-mode=acceptEdits", f"--allowedTools={tools},Skill"],
        f"--disallowedTools={','.join(forbidden)}",
        *["--setting-sources=user", "--strict-mcp-config"],
    ]
    parts = ProjectParts.write(setup)
    arguments += [f"--{flag}={value}" for flag, value in parts.flags.items()]
    if parts.needs_settings:
        arguments.append(f"--settings={parts.write_settings({})}")
    if not parts.has_skills:  # this switches skills off too
        arguments.append("--disable-slash-commands")
    if setup.read_only:
        arguments.append("--tools=Read,Grep,Glob")
    reader = claude_stream.ClaudeStream(has_deny_rules=bool(parts.denied))
    env = claude_stream.ENV | claude_stream.hiding(login_env, setup.guard)
    return Launch(arguments, reader, env, surroundings=sandboxed_settings(setup))


def copilot(setup: Setup, login_env: dict[str, str]) -> Launch:
    reading = [*copilot_stream.TOOLS["read"], *copilot_stream.TOOLS["search"]]
    report = f"{uuid.uuid4().hex}.json"
    arguments = [
        *["--allow-all-tools", "--allow-all-paths", "--allow-all-urls", "--no-ask-user", "--no-custom-instructions"],
        *["--output-format=json", "--no-auto-update", f"--usage-output-file={setup.guard.scratch / report}"],
    ]
    if setup.read_only:
        arguments.append(f"--available-tools={','.join(reading)}")

    def usage() -> list[Usage]:
        models = json.loads(read_transcript(setup.guard.scratch, report) or "{}").get("modelMetrics", {})
        totals = [usage_of({**metrics["usage"], "model": model}) for model, metrics in models.items()]
        return [replace(total, is_sum=True) for total in totals] or [Usage()]

    return Launch(arguments, copilot_stream.CopilotStream(), copilot_stream.ENV | login_env, usage)


def codex(setup: Setup, login_env: dict[str, str]) -> Launch:
    # Codex's own sandbox has no network and a read-only .git, which no other backend's agent has to work with.
    # It also cannot start inside ours, which makes the workspace read-only by itself.
    sandbox = "read-only" if setup.read_only and not setup.guard.sandbox else "danger-full-access"
    arguments = ["exec", "--json", "--skip-git-repo-check", "--ephemeral", f"--sandbox={sandbox}"]
    model = setup.model or read_config(setup.environ).get("model")
    settings = as_arguments(for_any_call(setup, login_env))
    return Launch([*arguments, *settings], CodexStream(model), login_env)


def _may_start_agents(env: Mapping[str, str]) -> bool:
    most = env.get("AMPLIHACK_MAX_DEPTH")
    return most is None or most != env.get("AMPLIHACK_SESSION_DEPTH")


LAUNCHES = {"claude": claude, "copilot": copilot, "codex": codex}
