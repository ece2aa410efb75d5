"""The shell, read, edit and search tools of the backends whose SDK brings none. Each runs under the guard."""

import json
import shutil
import sys
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from inspan_core.job.agent_options import ToolKind
from inspan_worker.backends.protocol import AgentTool, Setup, ToolCall
from inspan_worker.backends.tools.running import ToolError, parse_arguments
from inspan_worker.process.guard import Guard

FILES = [sys.executable, "-I", "-S", str(Path(__file__).with_name("files.py"))]
KINDS: dict[str, ToolKind] = {"shell": "shell", "read": "read", "edit": "edit", "search": "search"}


class WorkspaceTools:
    def __init__(self, guard: Guard) -> None:
        self.guard = guard

    async def shell(self, command: str, timeout_s: float = 600) -> str:
        shell = shutil.which("bash", path=self.guard.env.get("PATH")) or "/bin/sh"
        return await self._run([shell, "-c", command], timeout_s=timeout_s) or "(no output)"

    async def read(self, **arguments: Any) -> str:
        return await self._run([*FILES, "read"], stdin=json.dumps(arguments).encode())

    async def edit(self, **arguments: Any) -> str:
        return await self._run([*FILES, "edit"], stdin=json.dumps(arguments).encode())

    async def search(self, pattern: str, path: str = ".", glob: str = "*") -> str:
        skipped = [f"--exclude-dir={name}" for name in (".git", ".venv", "node_modules")]
        grep = ["grep", "-rnIE", f"--include={glob}", *skipped, "-e", pattern, "--", path]
        return await self._run(grep, fine=(0, 1)) or "No match."

    async def _run(
        self, argv: Sequence[str], *, stdin: bytes | None = None, timeout_s: float = 60, fine: Sequence[int] = (0,)
    ) -> str:
        finished = await self.guard.run(argv, stdin=stdin, timeout_s=timeout_s)
        if finished.status in fine:
            return finished.output
        ending = f"stopped after {timeout_s:g} s" if finished.status is None else f"exit status {finished.status}"
        raise ToolError(f"{finished.output}\n[{ending}]".lstrip())


def all_tools(setup: Setup) -> list[AgentTool]:
    """Return the built-in tools that the options allow, and the caller's own."""
    workspace_tools = WorkspaceTools(setup.guard)
    allowed = setup.options.builtin_tools
    built_in = [
        AgentTool(name, tool["description"], tool["parameters"], getattr(workspace_tools, name))
        for name, tool in _definitions().items()
        if allowed is None or name in allowed
    ]
    return [*built_in, *setup.tools]


def tool_call(call_id: str, name: str, arguments: object) -> ToolCall:
    return ToolCall(call_id, name, parse_arguments(arguments), KINDS.get(name))


@cache
def _definitions() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("tools.toml").read_text())
