"""What a model reads of the learning tools: their descriptions, and the facts that they find."""

import tomllib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from inspan_core.facts.fact import Fact
from inspan_worker.backends.protocol import AgentTool
from inspan_worker.memory.memory_model import prompt


def described(name: str, function: Callable[..., Any]) -> AgentTool:
    tool = descriptions()[name]
    parameters = {"type": "object", "properties": tool.get("properties", {}), "required": tool.get("required", [])}
    return AgentTool(name, tool["description"], parameters, function)


def listed(facts: Sequence[Fact]) -> str:
    return prompt("found", facts="\n".join(map(str, facts))) if facts else "Nothing is known of that."


@cache
def descriptions() -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / "prompts" / "tools.toml").read_text())
