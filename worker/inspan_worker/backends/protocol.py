"""What a backend is given, what it yields and what it raises."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from inspan_core.errors import InspanError
from inspan_core.job.agent_options import AgentOptions, ToolKind
from inspan_worker.backends.backend_info import DEFAULT_AGENT_BINARY
from inspan_worker.instructions.project import Machine
from inspan_worker.process.guard import Guard

Failure = Literal["rate_limit", "auth", "transient", "fatal"]
Cause = Literal["no_money", "login_refused", "rate_limited", "outage", "model_refused", "too_large", "agent_error"]
Whose = Literal["login", "model", "workstream"]
"""Who else meets the same failure: all work on that login and provider, all on that model there, or none."""
CAUSES: dict[Failure, Cause] = {
    "auth": "login_refused",
    "rate_limit": "rate_limited",
    "transient": "outage",
    "fatal": "agent_error",
}


@dataclass(frozen=True)
class Text:
    """A piece of what the agent says."""

    text: str


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Mapping[str, Any]
    kind: ToolKind | None = None
    """What a built-in tool does, whatever its runtime calls it. A shell's command is `arguments["command"]`."""


@dataclass(frozen=True)
class ToolResult:
    id: str
    output: str
    failed: bool = False


@dataclass(frozen=True)
class Usage:
    """What was spent since the last Usage. An unknown cost is None, never 0."""

    input_tokens: int = 0
    """All of the input, cached or not."""
    output_tokens: int = 0
    cost_usd: float | None = None
    """A backend that leaves this out has it looked up by `model`. A correction has no tokens, and may be negative."""
    model: str | None = None
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    priced_like: str | None = None
    """The name to look up where `model` has no price: its name at a reseller, or a model that stands in for it."""
    is_sum: bool = False
    """Whether this covers several model calls, so that its size says nothing of the price for long prompts."""
    hour_cache_write_tokens: int = 0
    """Those of the cache writes that are kept for an hour, which costs more."""
    stated_usd: float | None = None
    """The runtime's own word for the cost of this and of all calls since its last word. It sets `cost_usd`."""


@dataclass(frozen=True)
class Question:
    """The agent waits for the user's answer."""

    text: str


@dataclass(frozen=True)
class Retry:
    """A model call failed, and the turn goes on after a wait. Text since the last Usage may be said again."""

    reason: str
    wait_s: float
    kind: Failure = "transient"
    retry_after_s: float | None = None
    """The wait that the provider asked for, if it did."""

    @classmethod
    def of(cls, error: "AgentError", wait_s: float = 0) -> "Retry":
        return cls(str(error), wait_s, error.kind, error.retry_after_s)


@dataclass(frozen=True)
class Heartbeat:
    """The turn is still running, but nothing has happened. This is no sign that the agent is making progress."""

    silent_s: float


@dataclass(frozen=True)
class Done:
    """The last event of a turn."""

    answer: str
    finish_reason: str = "stop"
    """`stop`; or, where the agent was cut short, `length`, `max_turns` or `refusal`."""
    structured: Any = None
    """The answer as data, where an output schema was given."""
    usage: Usage = Usage()
    """The sum of the turn's Usage events. A backend puts its SDK's own total cost here, where it has one."""


Event = Text | ToolCall | ToolResult | Usage | Question | Retry | Heartbeat | Done


class AgentError(InspanError):
    """An agent could not finish its turn. The kind says who can help: time, a login, a retry or nobody."""

    def __init__(
        self,
        message: str,
        kind: Failure = "fatal",
        *,
        retry_after_s: float | None = None,
        cause: Cause | None = None,
        whose: Whose | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after_s = retry_after_s
        self.cause = cause or CAUSES[kind]
        self.whose: Whose = whose or ("workstream" if kind == "fatal" else "login")


@dataclass(frozen=True)
class AgentTool:
    """A function that the model can call. `parameters` is a JSON Schema; the arguments arrive as keywords."""

    name: str
    description: str
    parameters: Mapping[str, Any]
    function: Callable[..., Any | Awaitable[Any]]
    requires_approval: bool = False
    """The tool runs only if `Hooks.on_permission` says so."""


@dataclass(frozen=True)
class Hooks:
    """The caller's say in a conversation. Each function may be sync or async."""

    on_permission: Callable[[ToolCall], bool | Awaitable[bool]] | None = None
    """Asked before each built-in tool, MCP tool and tool that requires approval."""
    on_question: Callable[[str], str | Awaitable[str]] | None = None
    """Answers the agent's questions. Without it, the agent has no way to ask."""
    before_tool: Callable[[ToolCall], str | Awaitable[str | None] | None] | None = None
    """Sees every call before it runs, and refuses it by returning the reason."""
    after_tool: Callable[[ToolCall, ToolResult], object] | None = None
    on_event: Callable[[Event], object] | None = None


async def _permit_all(call: ToolCall) -> str | None:
    return None


@dataclass(frozen=True)
class Setup:
    guard: Guard
    """Starts every process. Its `cwd` is where the agent works, and its `env` is what the agent's shell sees."""
    environ: Mapping[str, str]
    """Where the backend finds its own keys and endpoints. Nothing else in it may reach a process."""
    agent_binary: str = DEFAULT_AGENT_BINARY
    instructions: str = ""
    model: str | None = None
    max_turns: int | None = None
    output_schema: Mapping[str, Any] | None = None
    parse_output: Callable[[str], Any] = json.loads
    """Makes `Done.structured` of JSON that fits the schema. If it raises ValueError, the model is asked to repair."""
    gives_up: Callable[[str], object] | None = None
    """Says of an answer that the agent has given up with it, so that it need not fit the schema."""
    read_only: bool = False
    """The agent is only to read. A backend with no `builtin_tools` uses what flags its program has for that."""
    tools: Sequence[AgentTool] = ()
    options: AgentOptions = field(default_factory=AgentOptions)
    hooks: Hooks = Hooks()
    machine: Machine = field(default_factory=Machine)
    on_secrets: Callable[[Iterable[str]], None] = lambda _: None
    """Told of keys that a backend comes by while it runs, so that they are masked."""
    project_instructions: str = ""
    """The part of `instructions` that comes from files, for a backend's subagents. Conversation fills it in."""
    permit: Callable[[ToolCall], Awaitable[str | None]] = _permit_all
    """A backend awaits this before any tool runs. A string is a refusal, for the model. Conversation fills it in."""


class Backend(Protocol):
    """One conversation with one agent runtime.

    Its Setup comes from Conversation: `instructions` is the finished system prompt, and `tools` includes those of MCP
    servers. To stop a turn, Conversation cancels `send`, calls `close`, closes the guard and calls `export`.
    """

    def __init__(self, setup: Setup, saved: bytes | None) -> None:
        """`saved` is what `export` returned, perhaps in another process and another directory."""

    def send(self, prompt: str) -> AsyncIterator[Event]:
        """Run one turn. The last event is Done, unless AgentError is raised."""

    async def export(self) -> bytes | None:
        """Return the conversation so far, or None if this backend keeps none."""

    async def close(self) -> None: ...
