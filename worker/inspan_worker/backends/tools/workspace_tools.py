"""The shell, read, edit and search tools of the backends whose SDK brings none. Each runs under the guard."""

import json
import shutil
import sys
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from inspan_core.job.agent_options import ToolKind
from inspan_worker.backends.protocol import AgentTool, Setup, ToolCall
from inspan_worker.backends.tools.clipping import Ends
from inspan_worker.backends.tools.running import ToolError, parse_arguments
from inspan_worker.process.guard import Guard

START = "import sys; sys.path.append(sys.argv.pop(1)); from file_tools.main import main; sys.exit(main())"
FILE_TOOLS = [sys.executable, "-I", "-S", "-X", "utf8", "-c", START, str(Path(__file__).parent)]
FILE_TOOL_S = 60
REFUSED = 1
KINDS: dict[str, ToolKind] = {"shell": "shell", "read": "read", "edit": "edit", "search": "search"}


class WorkspaceTools:
    def __init__(self, guard: Guard) -> None:
        self.guard = guard

    async def shell(self, command: str, timeout_s: float = 600) -> str:
        shell = shutil.which("bash", path=self.guard.env.get("PATH")) or "/bin/sh"
        output = Ends()
        finished = await self.guard.run([shell, "-c", command], timeout_s=timeout_s, on_output=output.add)
        if finished.status != 0:
            raise _failure(output.finish(), finished.status, timeout_s)
        return output.finish() or "(no output)"

    async def read(self, **arguments: Any) -> str:
        return await self._file_tool("read", arguments)

    async def edit(self, **arguments: Any) -> str:
        return await self._file_tool("edit", arguments)

    async def search(self, **arguments: Any) -> str:
        return await self._file_tool("search", arguments)

    async def _file_tool(self, name: str, arguments: Mapping[str, Any]) -> str:
        stdin = json.dumps(arguments).encode()
        finished = await self.guard.run([*FILE_TOOLS, name], stdin=stdin, timeout_s=FILE_TOOL_S)
        if finished.status == REFUSED:
            raise ToolError(finished.output)
        if finished.status != 0:
            raise _failure(finished.output, finished.status, FILE_TOOL_S)
        return finished.output


def _failure(output: str, status: int | None, timeout_s: float) -> ToolError:
    ending = f"stopped after {timeout_s:g} s" if status is None else f"exit status {status}"
    return ToolError(f"{output}\n[{ending}]" if output else f"[{ending}]")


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
