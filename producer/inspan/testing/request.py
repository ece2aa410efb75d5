"""A request to the scripted model, read the same way whichever API it came through."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Literal

Api = Literal["messages", "chat", "responses", "gemini"]
RESULT_TYPES = ("tool_result", "function_call_output", "custom_tool_call_output")
SIBLINGS = re.compile("<other-workstreams>.*?</other-workstreams>", re.DOTALL)


@dataclass(frozen=True)
class HistoryEntry:
    role: Literal["system", "user", "assistant", "call", "result"]
    text: str
    """What was said or returned; for a call, its id."""


@dataclass(frozen=True)
class Request:
    api: Api
    path: str
    headers: Mapping[str, str]
    body: dict[str, Any]

    @property
    def model(self) -> str:
        return str(self.body.get("model") or self.path.partition("/models/")[2].partition(":")[0])

    @property
    def streams(self) -> bool:
        return bool(self.body.get("stream")) or ":streamGenerateContent" in self.path

    @property
    def tools(self) -> dict[str, dict[str, Any]]:
        """The schema of each tool that the model is offered."""
        offered = self.body.get("tools") or _tools_in_input(self.body)
        functions = (f for tool in offered for f in tool.get("function_declarations") or [tool.get("function", tool)])
        return {f["name"]: f.get("input_schema") or f.get("parameters") or {} for f in functions if "name" in f}

    @property
    def history(self) -> list[HistoryEntry]:
        if self.api == "gemini":
            parts = self.body.get("system_instruction", {}).get("parts")
            return [HistoryEntry("system", _text(parts)), *_gemini_entries(self.body["contents"])]
        system = self.body.get("system") or self.body.get("instructions")
        items = self.body.get("messages") or self.body.get("input") or []
        items = [{"role": "user", "content": items}] if isinstance(items, str) else items
        return [HistoryEntry("system", _text(system)), *(entry for item in items for entry in _entries(item))]

    @property
    def system(self) -> str:
        return "\n".join(self._texts("system")).strip()

    @property
    def prompt(self) -> str:
        """All that the user said before the model first replied, but for the tasks of other workstreams."""
        opening = takewhile(lambda entry: entry.role in ("system", "user"), self.history)
        return SIBLINGS.sub("", "\n".join(entry.text for entry in opening if entry.role == "user"))

    @property
    def tool_results(self) -> list[str]:
        return self._texts("result")

    @property
    def text(self) -> str:
        """Everything that the model is told, but for its tools."""
        return "\n".join(entry.text for entry in self.history if entry.role != "call")

    def _texts(self, role: str) -> list[str]:
        return [entry.text for entry in self.history if entry.role == role]


def _tools_in_input(body: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Codex offers a current model its tools in an item of the input, in namespaces."""
    for item in body.get("input") or ():
        if isinstance(item, dict) and item.get("type") == "additional_tools":
            for namespace in item["tools"]:
                yield from namespace.get("tools", [namespace])


def _entries(item: dict[str, Any]) -> Iterator[HistoryEntry]:
    role, content = item.get("role"), item.get("content")
    if item.get("type") in ("tool_use", "function_call", "custom_tool_call"):
        yield HistoryEntry("call", item.get("call_id") or item["id"])
    elif item.get("type") in RESULT_TYPES or role == "tool":
        yield HistoryEntry("result", _text(item.get("output", content)))
    elif role:
        if text := _text(content):
            yield HistoryEntry("system" if role == "developer" else role, text)
        for block in content if isinstance(content, list) else ():
            yield from _entries(block)
        yield from (HistoryEntry("call", call["id"]) for call in item.get("tool_calls") or ())


def _gemini_entries(contents: list[dict[str, Any]]) -> Iterator[HistoryEntry]:
    for content in contents:
        for part in content["parts"]:
            if call := part.get("function_call") or part.get("functionCall"):
                yield HistoryEntry("call", call.get("id", ""))
            elif result := part.get("function_response") or part.get("functionResponse"):
                yield HistoryEntry("result", _text(result["response"].get("content", result["response"])))
            elif part.get("text") and not part.get("thought"):
                yield HistoryEntry("assistant" if content.get("role") == "model" else "user", part["text"])


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if "text" in block)
    return content if isinstance(content, str) else "" if content is None else json.dumps(content)
