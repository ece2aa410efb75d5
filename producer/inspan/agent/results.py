"""What an agent's methods return."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import pydantic

from inspan_worker.backends.protocol import Done, Event, ToolCall, ToolResult, Usage
from inspan_worker.process.guard import Finished


@dataclass(frozen=True)
class AgentResult:
    response: str
    goal_achieved: bool
    """Whether `verify` passed. With none: whether the agent ended by itself, and its last tool call worked."""
    tools_used: list[str]
    turns: int
    """The number of model calls."""
    reasoning_trace: list[ToolCall | ToolResult] = field(repr=False)
    metadata: dict[str, Any]
    usage: Usage
    finish_reason: str

    @classmethod
    def of(cls, events: Sequence[Event], gate: Finished | None, **metadata: Any) -> Self:
        done = events[-1]
        assert isinstance(done, Done)
        trace = [event for event in events if isinstance(event, ToolCall | ToolResult)]
        stuck = bool(trace) and isinstance(trace[-1], ToolResult) and trace[-1].failed
        return cls(
            response=done.answer,
            goal_achieved=gate.status == 0 if gate else done.finish_reason == "stop" and not stuck,
            tools_used=[step.name for step in trace if isinstance(step, ToolCall)],
            turns=sum(isinstance(event, Usage) and event.input_tokens > 0 for event in events) or 1,
            reasoning_trace=trace,
            metadata=metadata | ({"verify_output": gate.output} if gate else {}),
            usage=done.usage,
            finish_reason=done.finish_reason,
        )


class Plan(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid")

    description: str
    success_criteria: list[str]
    plan: list[str]


class Goal(Plan):
    """An intent made checkable. `run` takes one as its task, and sets its status to `achieved` or `failed`."""

    status: str = "pending"
