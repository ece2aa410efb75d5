"""Copilot's session events as ours. The SDK and the CLI speak the same ones."""

from collections.abc import Iterator, Mapping
from typing import Any

from inspan_core.job.agent_options import ToolKind
from inspan_worker.backends.copilot.usage import usage_of
from inspan_worker.backends.failures import FINISH_REASONS, classify, denied_everything
from inspan_worker.backends.protocol import AgentError, Done, Event, Retry, Text, ToolCall, ToolResult
from inspan_worker.backends.tools import parse_arguments

TOOLS: dict[ToolKind, list[str]] = {
    "shell": ["bash", "read_bash", "write_bash", "stop_bash", "list_bash"],
    "read": ["view"],
    "edit": ["edit", "create", "apply_patch"],
    "search": ["grep", "rg", "glob"],
    "web": ["web_fetch", "web_search"],
    "subagent": ["task", "read_agent", "write_agent", "list_agents"],
}
# Else Copilot adds the variables and the PATH of the user's login shell to those that the guard allows.
ENV = {"COPILOT_DISABLE_LOGIN_SHELL_ENV": "1"}


def tool_call(call_id: str, name: str, arguments: object) -> ToolCall:
    kind = next((kind for kind, names in TOOLS.items() if name in names), None)
    return ToolCall(call_id, name, parse_arguments(arguments), kind)


def _words(said: str, data: Mapping[str, Any]) -> str:
    """Return what was said of a failure, with the provider's codes."""
    codes = [data.get("errorCode"), data.get("providerErrorType")]
    if data.get("errorType") == "quota":
        codes.append("quota_exceeded")
    untold = [code for code in dict.fromkeys(codes) if code and code not in said]
    return f"{said} ({', '.join(untold)})" if untold else said


class CopilotStream:
    """Reads the events of one turn, as the dictionaries that the CLI prints."""

    def __init__(self) -> None:
        self.error: AgentError | None = None
        self.last_failure: AgentError | None = None
        self.may_mend_failure = False
        """Whether the last failure is one that Copilot does not wait out: it refreshes a token, or makes room."""
        self._providers_words: dict[int | None, str] = {}
        """What the provider last said, by its status."""
        self._was_denied = False
        self._had_leave = False
        self._answer = ""
        self._finish_reason = "stop"

    @property
    def ended(self) -> bool:
        return self.error is not None

    def note_refusal(self) -> None:
        """The caller's own hooks refused a call. Copilot reports that as a denial, but it is none of Copilot's."""
        self._had_leave = True

    def read(self, event: Mapping[str, Any]) -> Iterator[Event]:
        data = event.get("data") or {}
        own = not event.get("agentId") and not data.get("parentToolCallId")
        match event.get("type"):
            case "assistant.message_delta" if own:
                yield Text(data["deltaContent"])
            case "assistant.message" if own:
                self._answer = data["content"]
            case "assistant.usage":
                if own:
                    self._finish_reason = FINISH_REASONS.get(data.get("finishReason", ""), "stop")
                yield usage_of(data)
            case "session.compaction_complete" if used := data.get("compactionTokensUsed"):  # no usage event has it
                yield usage_of({"model": data.get("model"), **used})
            case "tool.execution_start":
                yield tool_call(data["toolCallId"], data["toolName"], data.get("arguments"))
            case "tool.execution_complete":
                output = data.get("result", {}).get("content") or data.get("error", {}).get("message", "")
                if data.get("error", {}).get("code") == "denied":
                    self._was_denied = True
                else:
                    self._had_leave = True
                yield ToolResult(data["toolCallId"], output, not data["success"])
            case "model.call_failure" if own and data.get("source") == "top_level":
                self._note_failure(data)
            case "assistant.turn_retry" if not self.error:
                yield Retry.of(self.last_failure) if self.last_failure else Retry(str(data.get("reason")), 0)
            case "session.error" if own:
                self.error = self.error or self._session_error(data)

    def done(self) -> Done:
        if self.error:
            raise self.error
        if self._was_denied and not self._had_leave:
            raise denied_everything("Copilot")
        return Done(self._answer, self._finish_reason)

    def _note_failure(self, data: Mapping[str, Any]) -> None:
        status, said = data.get("statusCode"), _words(data.get("errorMessage", "").strip('"'), data)
        self._providers_words = {status: said}
        self.last_failure = classify(said, status)
        self.may_mend_failure = self.last_failure.kind not in ("rate_limit", "transient") and status != 429

    def _session_error(self, data: Mapping[str, Any]) -> AgentError:
        """For some statuses Copilot has a sentence of its own, and drops the provider's."""
        status, said = data.get("statusCode"), _words(data["message"], data)
        providers = self._providers_words.get(status) if status else None
        if providers and providers not in said:
            said = f"{said} The provider said: {providers}"
        return classify(said, status)
