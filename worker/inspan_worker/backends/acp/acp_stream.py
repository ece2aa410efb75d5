"""An agent's session updates as our events."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from inspan_core.job.agent_options import ToolKind
from inspan_worker.backends.acp import errors
from inspan_worker.backends.acp.tool_server import SERVER_NAME
from inspan_worker.backends.failures import FINISH_REASONS
from inspan_worker.backends.protocol import AgentError, Done, Event, Retry, Text, ToolCall, ToolResult
from inspan_worker.backends.tools import parse_arguments

Json = Mapping[str, Any]
KINDS: dict[str, ToolKind] = {
    "execute": "shell",
    "read": "read",
    "edit": "edit",
    "delete": "edit",
    "move": "edit",
    "search": "search",
    "fetch": "web",
}
STOP_REASONS = {**FINISH_REASONS, "end_turn": "stop", "max_turn_requests": "max_turns"}
NOTICE = re.compile(r"(Info|Warning|Error): \S")
SERVED_TOOL = re.compile(rf"(?:mcp_+)?{SERVER_NAME}(?:__|: |[-_/.])([\w-]+)|([\w-]+) \({SERVER_NAME} MCP Server\)")


@dataclass
class ReportedCall:
    """A tool call comes in parts, of which each may change any field."""

    id: str
    fields: dict[str, Any] = field(default_factory=dict)
    is_served: bool = False
    """It is for one of inspan's tools, whose server reports it."""
    is_announced: bool = False
    has_asked: bool = False
    has_ended: bool = False

    def as_event(self) -> ToolCall:
        kind = KINDS.get(self.fields.get("kind", ""))
        name = self.own_name or kind or self.fields.get("title") or "tool"
        arguments = parse_arguments(self.fields.get("rawInput"))
        if kind == "shell" and "command" not in arguments:
            arguments = {**arguments, "command": self.fields.get("title", "")}
        return ToolCall(self.id, name, arguments, kind)

    @property
    def own_name(self) -> str:
        return str(self.fields.get("name") or self.fields.get("_meta", {}).get("toolName") or "")

    @property
    def output(self) -> str:
        texts = [part["content"].get("text", "") for part in self.fields.get("content", ()) if "content" in part]
        raw = self.fields.get("rawOutput", "")
        if isinstance(raw, dict):
            raw = raw.get("message") or raw.get("content") or raw
        return "\n".join(texts) or str(raw)


class AcpStream:
    """Reads the updates of one prompt."""

    def __init__(self, served_tools: Collection[str], *, has_notices: bool) -> None:
        self.rounds = 0
        """How often all running tools have ended, which is the only sign of a model call that the protocol has."""
        self.unasked: ToolCall | None = None
        """A command or an edit that has run although the agent did not ask."""
        self.answer = ""
        self._served_tools = served_tools
        self._has_notices = has_notices
        self._calls: dict[str, ReportedCall] = {}
        self._error_notice = ""

    def read(self, update: Json) -> Iterator[Event]:
        match update.get("sessionUpdate"):
            case "agent_message_chunk" if text := update["content"].get("text"):
                yield from self._said(text)
            case "tool_call_update" if str(update["toolCallId"]) not in self._calls:
                pass  # on loading a session, an agent closes the calls that an earlier turn left open
            case "tool_call" | "tool_call_update":
                yield from self._progress(self._merge(update))

    def ask(self, update: Json) -> ReportedCall:
        """Take in the call of a permission request."""
        call = self._merge(update)
        call.has_asked = True
        return call

    def announce(self, call: ReportedCall) -> Iterator[Event]:
        if not (call.is_announced or call.is_served):
            call.is_announced = True
            yield call.as_event()

    def done(self, stop_reason: str) -> Done:
        if self._error_notice:
            raise errors.of_notice(self._error_notice)
        if error := errors.in_answer(self.answer):
            raise error
        if stop_reason not in STOP_REASONS:
            raise AgentError(f"The agent ended its turn as {stop_reason!r}, with no answer.")
        return Done(self.answer, STOP_REASONS[stop_reason])

    def _said(self, text: str) -> Iterator[Event]:
        notice = NOTICE.match(text) if self._has_notices else None
        if not notice:
            # The turn goes on, so what looked like an error has not ended it.
            text, self._error_notice = self._error_notice + text, ""
            self.answer += text
            yield Text(text)
        elif notice[1] == "Error":
            self._error_notice = text
        elif text.endswith("Retrying..."):
            self.answer = ""
            yield Retry(text.removeprefix("Info: "), 0)

    def _merge(self, update: Json) -> ReportedCall:
        call_id = str(update["toolCallId"])
        call = self._calls.setdefault(call_id, ReportedCall(call_id))
        call.fields |= {name: value for name, value in update.items() if value}
        if call.fields.get("kind", "other") not in ("execute", "edit"):  # whose title the model may write
            for name in (call.own_name, call.fields.get("title", "")):
                found = SERVED_TOOL.fullmatch(name)
                call.is_served |= bool(found and (found[1] or found[2]) in self._served_tools)
        return call

    def _progress(self, call: ReportedCall) -> Iterator[Event]:
        status = call.fields.get("status", "pending")
        if call.has_ended:
            return
        self.answer = self._error_notice = ""
        # Some report a call while the model is still writing its arguments.
        if status != "pending" or "command" in parse_arguments(call.fields.get("rawInput")):
            yield from self.announce(call)
        if status not in ("completed", "failed"):
            return
        call.has_ended = True
        if call.is_announced:
            yield ToolResult(call.id, call.output, status == "failed")
        if status == "completed" and not call.has_asked and call.as_event().kind in ("shell", "edit"):
            self.unasked = call.as_event()
        if all(known.has_ended for known in self._calls.values()):
            self.rounds += 1
