"""The app server's notifications, during one turn of a thread, as our events."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from inspan_worker.backends.codex.errors import OwnRetries, error_of
from inspan_worker.backends.codex.tool_calls import ToolCalls
from inspan_worker.backends.protocol import AgentError, Done, Event, Text

CUT_SHORT = re.compile(r"Incomplete response returned, reason: (max_output_tokens|content_filter)")


class ThreadStream:
    def __init__(self, thread_id: str) -> None:
        self.ended = asyncio.Event()
        self.calls: defaultdict[str, ToolCalls] = defaultdict(ToolCalls)
        """By thread: a subagent has its own."""
        self.running_turns: dict[str, str] = {}
        """By thread."""
        self._thread_id = thread_id
        self._retries = OwnRetries()
        self._rate_limits: Mapping[str, Any] = {}
        self._answer = ""
        self._turn: Mapping[str, Any] = {}

    def read(self, method: str, params: Mapping[str, Any]) -> Iterator[Event]:
        thread = params.get("threadId", "")
        is_own = thread == self._thread_id
        match method, params:
            case "item/agentMessage/delta", {"delta": text} if is_own:
                yield Text(text)
            case "item/completed", {"item": {"type": "agentMessage", "text": text}} if is_own:
                self._answer = text
            case _, {"item": item}:
                yield from self.calls[thread].read(method, item)
            case "account/rateLimits/updated", {"rateLimits": rate_limits}:
                self._rate_limits = rate_limits
            case "error", {"error": error, "willRetry": True} if is_own:
                yield self._retries.after(error_of(error, self._rate_limits))
            case "turn/started", {"turn": turn}:
                self.running_turns[thread] = turn["id"]
            case "turn/completed", {"turn": turn}:
                self.running_turns.pop(thread, None)
                if is_own:
                    self._turn = turn
                    self.ended.set()

    def done(self) -> Done:
        if self._turn["status"] == "completed":
            return Done(self._answer)
        if not (error := self._turn.get("error")):
            raise AgentError(f"Codex ended its turn as {self._turn['status']}.")
        if found := CUT_SHORT.search(error["message"]):
            return Done(self._answer, "length" if found[1] == "max_output_tokens" else "refusal")
        raise error_of(error, self._rate_limits)
