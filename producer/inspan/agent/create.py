"""`create_agent`: checking what a caller asks for, before anything starts."""

import dataclasses
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pydantic

from inspan.agent.agent_memory import AgentMemory
from inspan.agent.agent_session import AgentSession
from inspan.agent.caller_loop import CallerLoop
from inspan.agent.goal_seeking_agent import GoalSeekingAgent
from inspan.agent.learning import Learning
from inspan_core.errors import InputError, suggest
from inspan_core.job.agent_options import AgentOptions
from inspan_worker import backends
from inspan_worker.backends.protocol import AgentTool, Hooks, Setup
from inspan_worker.instructions.project import Machine
from inspan_worker.process.environment import ALLOWED, allowed_variables
from inspan_worker.process.guard import Guard

HOOKS = [field.name for field in dataclasses.fields(Hooks)]


def create_agent(
    name: str,
    sdk: str = backends.AGENT_FRAMEWORK_BACKEND,
    instructions: str = "",
    model: str | None = None,
    storage_path: str | os.PathLike[str] | None = None,
    enable_memory: bool = True,
    *,
    use_eval_model: bool = True,
    tools: Sequence[AgentTool | Callable[..., Any]] = (),
    cwd: str | os.PathLike[str] = ".",
    max_turns: int | None = None,
    session: bytes | None = None,
    agent_binary: str | None = None,
    environ: Mapping[str, str] = os.environ,
    **options: Any,
) -> GoalSeekingAgent:
    """Return an agent on the backend `sdk`. Its runtime starts with its first turn.

        with create_agent("fixer", sdk="claude", cwd="services/billing") as agent:
            print(agent.run_sync("Fix the failing test.").response)

    `session` is what `export_session` returned. `environ` is where keys and endpoints are looked up: the agent's shell
    sees only an allow-list of it, and `env`. `options` are the fields of AgentOptions and of Hooks.

    Its memory is the namespace `name`, with `storage_path` as INSPAN_HOME. Without `use_eval_model`, its own backend
    does its learning and answering.
    """
    backends.require(sdk)
    directory = Path(cwd).expanduser().absolute()
    if not directory.is_dir():
        raise InputError(f"The agent's cwd, {os.fspath(cwd)!r}, is not a directory.")
    caller = CallerLoop()
    hooks = {}
    for hook in HOOKS:
        if (function := options.pop(hook, None)) is not None:
            hooks[hook] = caller.wrap(function)
    binary = agent_binary or environ.get("AMPLIHACK_AGENT_BINARY") or backends.info(sdk).default_agent_binary
    setup = Setup(
        guard=Guard(directory, _shell_environment(environ, binary)),
        environ=dict(environ),
        agent_binary=binary,
        model=model,
        max_turns=max_turns,
        tools=[dataclasses.replace(tool, function=caller.wrap(tool.function)) for tool in map(_as_tool, tools)],
        options=_options(instructions=instructions, **options),
        hooks=Hooks(**hooks),
        machine=Machine(is_users=True),
    )
    learning = None
    if enable_memory:
        learning = Learning(AgentMemory(name, storage_path), sdk, setup, use_eval_model)
        setup = learning.setup_with_tools()
    return GoalSeekingAgent(name, AgentSession(sdk, setup, session, caller), learning)


def _shell_environment(environ: Mapping[str, str], agent_binary: str) -> dict[str, str]:
    allowed = {key: value for key, value in environ.items() if key.upper() in ALLOWED or key.startswith("AMPLIHACK_")}
    allowed = allowed_variables(environ) | allowed  # with no setup, the agent itself needs the registries' passwords
    return allowed | {"PATH": environ.get("PATH", os.defpath), "AMPLIHACK_AGENT_BINARY": agent_binary}


def _options(**given: Any) -> AgentOptions:
    known = [*AgentOptions.model_fields, *HOOKS, *inspect.signature(create_agent).parameters]
    if unknown := sorted(given.keys() - AgentOptions.model_fields.keys()):
        raise InputError(f"create_agent has no option {unknown[0]!r}. {suggest(unknown[0], known, most=30)}")
    try:
        return AgentOptions(**given)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"The option {'.'.join(map(str, first['loc']))} is wrong: {first['msg']}.") from None


def _as_tool(function: AgentTool | Callable[..., Any]) -> AgentTool:
    """Describe a function by its name, docstring and annotations. Its arguments arrive as the types that it names."""
    if isinstance(function, AgentTool):
        return function
    signature: Any = function
    try:
        name, parameters = function.__name__, pydantic.TypeAdapter(signature).json_schema()
    except (AttributeError, pydantic.PydanticUserError) as error:
        raise InputError(f"{function!r} cannot be a tool: {error}\nDescribe it in an AgentTool.") from None
    if parameters.get("type") != "object":
        raise InputError(f"The tool {name} must take its arguments by name.")
    return AgentTool(name, inspect.getdoc(function) or name, parameters, pydantic.validate_call(function))
