"""The tool calls of one thread.

Codex reports the model's own calls and what it is told of them, and apart from those what has run. A current model's
one call is a script, inside which commands, patches and inspan's tools run under ids of their own.
"""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from inspan_core.job.agent_options import ToolKind
from inspan_worker.backends.protocol import ToolCall, ToolResult
from inspan_worker.backends.tools import parse_arguments
from inspan_worker.backends.tools.workspace_tools import tool_call

KINDS: dict[str, ToolKind] = {"apply_patch": "edit", "view_image": "read", "spawn_agent": "subagent"}
STILL_RUNNING = "(still running)"


class ToolCalls:
    def __init__(self) -> None:
        self.open: dict[str, ToolCall] = {}
        self._by_model: set[str] = set()
        self._outcomes: dict[str, ToolResult] = {}

    def read(self, method: str, item: Mapping[str, Any]) -> Iterator[ToolCall | ToolResult]:
        match method, item:
            case "rawResponseItem/completed", {"type": "function_call" | "custom_tool_call", "call_id": call_id}:
                self._by_model.add(call_id)
                self.open[call_id] = _asked_for(item)
                yield self.open[call_id]
            case "rawResponseItem/completed", {"call_id": call_id, "output": output} if call_id in self.open:
                # Only now is the result in the transcript, so that the turn may be stopped.
                for inner in self.open.keys() - self._by_model:
                    yield self._close(ToolResult(inner, STILL_RUNNING))
                yield self._close(self._outcomes.pop(call_id, ToolResult(call_id, _text(output))))
            case "item/started", {"id": call_id} if call_id not in self._by_model and (call := _started(item)):
                self.open[call_id] = call
                yield call
            case "item/completed", {"id": call_id} if call_id in self.open:
                if call_id not in self._by_model:
                    yield self._close(_outcome(item))
                elif _started(item):
                    self._outcomes[call_id] = _outcome(item)

    def _close(self, result: ToolResult) -> ToolResult:
        del self.open[result.id]
        return result


def _asked_for(item: Mapping[str, Any]) -> ToolCall:
    call_id, name = item["call_id"], item["name"]
    arguments = {"input": item["input"]} if "input" in item else parse_arguments(item["arguments"])
    if name == "exec_command":
        return _shell(call_id, arguments.get("cmd", ""))
    if name in KINDS:
        return ToolCall(call_id, name, arguments, KINDS[name])
    return tool_call(call_id, name, arguments)


def _started(item: Mapping[str, Any]) -> ToolCall | None:
    match item["type"]:
        case "commandExecution":
            return _shell(item["id"], _without_shell(item["command"]))
        case "fileChange":
            return ToolCall(item["id"], "apply_patch", {"changes": item["changes"]}, "edit")
        case "dynamicToolCall":
            return tool_call(item["id"], item["tool"], item["arguments"])
        case "webSearch":
            return ToolCall(item["id"], "web_search", {"query": item.get("query")}, "web")
    return None


def _outcome(item: Mapping[str, Any]) -> ToolResult:
    status = item.get("status", "completed")
    output = item.get("aggregatedOutput") or _text(item.get("contentItems") or [])
    return ToolResult(item["id"], output or status, status != "completed")


def _shell(call_id: str, command: str) -> ToolCall:
    return ToolCall(call_id, "exec_command", {"command": command}, "shell")


def _without_shell(command: str) -> str:
    """Return COMMAND of `/bin/bash -c COMMAND`."""
    try:
        _, option, script = shlex.split(command)
    except ValueError:
        return command
    return script if option == "-c" else command


def _text(output: str | list[Mapping[str, Any]]) -> str:
    return output if isinstance(output, str) else "".join(part.get("text", "") for part in output)
