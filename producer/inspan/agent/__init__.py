"""One agent API on every backend. docs/agents.md is its manual."""

from inspan.agent.agent_result import AgentResult
from inspan.agent.create import create_agent
from inspan.agent.goal import Goal
from inspan.agent.goal_seeking_agent import GoalSeekingAgent
from inspan_worker.backends.protocol import (
    AgentError,
    AgentTool,
    Done,
    Event,
    Heartbeat,
    Question,
    Retry,
    Text,
    ToolCall,
    ToolResult,
    Usage,
)

__all__ = [
    "AgentError",
    "AgentResult",
    "AgentTool",
    "Done",
    "Event",
    "Goal",
    "GoalSeekingAgent",
    "Heartbeat",
    "Question",
    "Retry",
    "Text",
    "ToolCall",
    "ToolResult",
    "Usage",
    "create_agent",
]
