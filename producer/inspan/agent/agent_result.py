"""What an agent's `run` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from inspan_core.run.gate_run import GateRun
from inspan_worker.backends.protocol import Done, Event, ToolCall, ToolResult, Usage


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
    def of(cls, events: Sequence[Event], gate: GateRun | None, **metadata: Any) -> Self:
        done = events[-1]
        assert isinstance(done, Done)
        trace = [event for event in events if isinstance(event, ToolCall | ToolResult)]
        if gate:
            goal_achieved = gate.is_green
            metadata["verify_output"] = gate.output
        else:
            last_step = trace[-1] if trace else None
            is_stuck = isinstance(last_step, ToolResult) and last_step.failed
            goal_achieved = done.finish_reason == "stop" and not is_stuck
        model_calls = sum(isinstance(event, Usage) and event.input_tokens > 0 for event in events)
        return cls(
            response=done.answer,
            goal_achieved=goal_achieved,
            tools_used=[step.name for step in trace if isinstance(step, ToolCall)],
            turns=max(model_calls, 1),
            reasoning_trace=trace,
            metadata=metadata,
            usage=done.usage,
            finish_reason=done.finish_reason,
        )
