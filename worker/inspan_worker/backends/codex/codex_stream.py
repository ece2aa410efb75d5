"""The events of `codex exec --json` as ours."""

from collections.abc import Iterator, Mapping
from typing import Any

from inspan_worker.backends.codex.errors import OwnRetries
from inspan_worker.backends.failures import classify
from inspan_worker.backends.protocol import AgentError, Done, Event, Text, ToolCall, ToolResult, Usage


class CodexStream:
    def __init__(self, model: str | None) -> None:
        self.ended = False
        self._model = model
        self._answer = ""
        self._retries = OwnRetries()
        self._error: AgentError | None = None

    def read(self, event: Mapping[str, Any]) -> Iterator[Event]:
        match event:
            case {"type": "item.started", "item": {"type": "command_execution"} as item}:
                yield ToolCall(item["id"], "exec_command", {"command": item["command"]}, "shell")
            case {"type": "item.completed", "item": {"type": "command_execution"} as item}:
                yield ToolResult(item["id"], item["aggregated_output"], item["status"] != "completed")
            case {"type": "item.completed", "item": {"type": "file_change"} as item}:
                yield ToolCall(item["id"], "apply_patch", {"changes": item["changes"]}, "edit")
                yield ToolResult(item["id"], item["status"], item["status"] != "completed")
            case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                self._answer = text
                yield Text(text)
            case {"type": "error", "message": str(message)} if message.startswith("Reconnecting"):
                yield self._retries.after(classify(message))
            case {"type": "turn.completed", "usage": usage}:
                self.ended = True
                cached = usage.get("cached_input_tokens", 0)
                yield Usage(usage["input_tokens"], usage["output_tokens"], None, self._model, cached, is_sum=True)
            case {"type": "turn.failed", "error": {"message": message}}:  # an item of type "error" is only a warning
                self.ended, self._error = True, classify(message)

    def done(self) -> Done:
        if self._error or not self.ended:
            raise self._error or AgentError("Codex ended without a result.")
        return Done(self._answer)
