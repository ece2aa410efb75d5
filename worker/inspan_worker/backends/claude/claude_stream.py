"""Claude Code's stream of messages as events. The SDK and the CLI speak the same one."""

import uuid
from collections.abc import Iterator, Mapping
from typing import Any

from inspan_core.job.agent_options import ToolKind
from inspan_worker.backends.claude.refusals import Refusals
from inspan_worker.backends.claude.spending import ClaudeSpending, Total
from inspan_worker.backends.failures import FINISH_REASONS, denied_everything
from inspan_worker.backends.protocol import AgentError, Done, Event, Text, ToolCall, ToolResult
from inspan_worker.process.guard import Guard
from inspan_worker.process.masker import secret_names

OWN_TOOLS = "mcp__inspan__"
STRUCTURED = "StructuredOutput"
TOOLS: dict[ToolKind, list[str]] = {
    "shell": ["Bash", "TaskStop"],
    "read": ["Read"],
    "edit": ["Edit", "Write", "NotebookEdit"],
    "search": ["Grep", "Glob"],
    "web": ["WebFetch", "WebSearch"],
    "subagent": ["Agent", "Task"],
}
ENV = {
    # Conversation gives the repository's instructions, once, and follows no symlink out of the workspace.
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    # Or an `@path` in those instructions would put that file into the prompt, wherever it is.
    "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1",
    # Workspaces are reused, and this memory is kept by path.
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    # Claude gives bash a socket for stdin. A top-level bash takes that for a remote login, and reads ~/.bashrc.
    "SHLVL": "1",
}
# These wait for a person, for a later time, or move the work out of the workspace.
INTERACTIVE_TOOLS = [
    "AskUserQuestion",
    "EnterPlanMode",
    "ExitPlanMode",
    "CronCreate",
    "ScheduleWakeup",
    "EnterWorktree",
]


def hiding(login: Mapping[str, str], guard: Guard) -> dict[str, str]:
    """Return the login's variables, with one that has Claude unset the secret ones before each shell command."""
    if not (names := secret_names(login, guard.env)):
        return dict(login)
    script = guard.scratch / f"{uuid.uuid4().hex}.sh"
    script.write_text(f"unset {' '.join(names)}\n")
    return {**login, "CLAUDE_ENV_FILE": str(script)}


def tool_call(call_id: str, name: str, arguments: Mapping[str, Any]) -> ToolCall:
    kind = next((kind for kind, names in TOOLS.items() if name in names), None)
    return ToolCall(call_id, name.removeprefix(OWN_TOOLS), arguments, kind)


class ClaudeStream:
    """Reads the messages of one process, as the dictionaries that the CLI prints."""

    def __init__(self, *, has_deny_rules: bool = False, can_ask_total: bool = False) -> None:
        """Where a project denies some calls, a denial is no sign that Claude's permissions are wrong."""
        self.result: Mapping[str, Any] | None = None
        self.spending = ClaudeSpending(can_ask=can_ask_total)
        self._refusals = Refusals()
        self._call: dict[str, Any] = {}
        self._counted: set[str] = set()
        self._hidden: set[str] = set()
        self._had_leave = has_deny_rules

    @property
    def ended(self) -> bool:
        return self.result is not None

    def note_refusal(self) -> None:
        """The caller's own hooks refused a call. Claude reports that as a denial, but it is none of Claude's."""
        self._had_leave = True

    def read(self, message: Mapping[str, Any]) -> Iterator[Event]:
        if message.get("parent_tool_use_id"):
            self.spending.note_unseen_calls()
        match message:
            case {"type": "stream_event", "event": event} if not message.get("parent_tool_use_id"):
                yield from self._partial(event)
            case {"type": "assistant" | "user", "message": {"content": list(blocks)} as body}:
                if category := message.get("error") or body.get("error"):
                    self._refusals.note_category(category)
                # A subagent's calls, and a call that is repeated without streaming, come only whole.
                if body.get("usage") and body["id"] not in self._counted and body["model"] != "<synthetic>":
                    self._counted.add(body["id"])
                    yield from self.spending.call(body)
                for block in blocks:
                    yield from self._block(block)
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": int()} as limit}:
                self._refusals.note_limit(limit)
            case {"type": "system", "subtype": "api_retry"}:
                yield from self._refusals.retry(message)
            case {"type": "system", "subtype": "compact_boundary"}:
                yield from self.spending.compaction(message.get("compact_metadata") or {})
            case {"type": "system", "subtype": "status", "compact_result": "failed"}:  # its call is paid for too
                self.spending.note_unseen_calls()
            case {"type": "system", "subtype": "task_progress" | "task_notification", "usage": dict()}:
                self.spending.note_unseen_calls()
            case {"type": "result"}:
                self.result = message
                yield from self.spending.final(Total.of_result(message))

    def done(self) -> Done:
        result, self.result = self.result, None
        if result is None:
            raise AgentError("Claude ended without a result.")
        answer = result.get("result") or "; ".join(result.get("errors") or ())
        finish_reason = FINISH_REASONS.get(result.get("stop_reason") or "", "stop")
        if result.get("subtype") == "error_max_turns":
            answer, finish_reason = "", "max_turns"
        elif result.get("is_error") and "output token maximum" in answer:
            answer, finish_reason = "", "length"
        elif result.get("is_error") and finish_reason != "refusal":
            raise self._refusals.error(answer or str(result.get("subtype")), result.get("api_error_status"))
        if result.get("permission_denials") and not self._had_leave:
            raise denied_everything("Claude")
        return Done(answer, finish_reason, result.get("structured_output"))

    def _partial(self, event: Mapping[str, Any]) -> Iterator[Event]:
        match event:
            case {"type": "message_start", "message": call}:
                self._call = call
                self._refusals.note_answer()
                self._counted.add(call["id"])
            case {"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}}:
                yield Text(text)
            case {"type": "message_delta", "usage": usage}:
                known = {name: count for name, count in usage.items() if count}
                yield from self.spending.call({**self._call, "usage": self._call["usage"] | known})

    def _block(self, block: Mapping[str, Any]) -> Iterator[Event]:
        match block:
            case {"type": "tool_use", "id": call_id, "name": name} if name == STRUCTURED:
                self._hidden.add(call_id)
            case {"type": "tool_use", "id": call_id, "name": name, "input": arguments}:
                if name in TOOLS["web"]:  # each calls a model of its own
                    self.spending.note_unseen_calls()
                yield tool_call(call_id, name, arguments)
            case {"type": "tool_result", "tool_use_id": call_id} if call_id not in self._hidden:
                content = block.get("content") or ""
                text = content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
                self.spending.note_tool_result()
                if not block.get("is_error"):
                    self._had_leave = True
                yield ToolResult(call_id, text, bool(block.get("is_error")))
