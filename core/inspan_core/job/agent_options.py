"""What can be said about an agent as data: the `agent` field of a workstream."""

from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    StringConstraints,
    field_validator,
    model_validator,
)

from inspan_core.job.script import Script
from inspan_core.job.values import listed, lowered

VariableName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
ServerName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")]
ToolKind = Literal["shell", "read", "edit", "search", "web", "subagent"]
"""The names of built-in tools that mean the same on every backend."""


class McpServer(BaseModel):
    """A program that speaks MCP on its standard streams, or the URL of a server."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    command: str | None = None
    args: list[str] = []
    env: dict[VariableName, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}
    """`$NAME` in a value is filled from the agent's environment, so that no token stands in a job."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        is_program = self.command and not (self.url or self.headers)
        is_remote = self.url and not (self.command or self.args or self.env)
        if not (is_program or is_remote):
            raise ValueError("an MCP server has either a command (with args and env) or a url (with headers)")
        return self


class AgentOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    instructions: str = ""
    instructions_mode: Annotated[Literal["append", "replace"], BeforeValidator(lowered)] = "append"
    """Whether the instructions follow the backend's own system prompt or take its place."""
    prompt_template: str | None = None
    """Takes the place of the backend's template. `$instructions`, `$repository` and `$cwd` are filled in."""
    builtin_tools: Annotated[list[Annotated[ToolKind, BeforeValidator(lowered)]], BeforeValidator(listed)] | None = None
    """The only built-in tools that the agent gets. By default it gets all that its backend has."""
    mcp_servers: dict[ServerName, McpServer] = {}
    provider_options: dict[str, Any] = {}
    """Passed to the backend's SDK as they are."""
    cwd: str = "."
    """Where in the workspace the agent works."""
    env: dict[VariableName, str] = {}
    retries: NonNegativeInt = 4
    """How many failures in a row, transient ones or short rate limits, a turn outlasts."""
    retry_delay_s: NonNegativeFloat = 1
    """The wait before the first retry. It doubles with each further one."""
    heartbeat_s: PositiveFloat = 15
    script: Script | None = None
    """What the `mock` backend plays."""

    @field_validator("cwd")
    @classmethod
    def _stays_inside(cls, cwd: str) -> str:
        if PurePath(cwd).is_absolute() or ".." in PurePath(cwd).parts:
            raise ValueError("must be a directory inside the workspace, such as services/billing")
        return cwd
