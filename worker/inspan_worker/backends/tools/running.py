"""Running a tool in this process, the same way for every backend."""

import asyncio
import contextvars
import inspect
import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import pydantic_core

from inspan_core.errors import InspanError, suggest
from inspan_worker.backends.protocol import AgentTool, Setup, ToolCall, ToolResult
from inspan_worker.backends.tools.clipping import clip

UNPARSED = "unparsed"
INTERRUPTED = "This call was interrupted. It may have run in part or not at all: look before you repeat it."

# Not the loop's own few threads: a user's function may wait for a person, and stopping an agent needs one of those.
_threads = ThreadPoolExecutor(1000, "inspan-tool")


class ToolError(InspanError):
    """A tool failed in a way that the model can act on. The message is all that it is told."""


async def run_tool(setup: Setup, tools: Iterable[AgentTool], call: ToolCall) -> ToolResult:
    """Check a call, ask for leave and run it. Whatever goes wrong is a result for the model, never an exception."""
    try:
        tool = _find(tools, call)
        if refusal := await setup.permit(call):
            raise ToolError(refusal)
        value = await call_back(tool.function, **call.arguments)
        output = value if isinstance(value, str) else pydantic_core.to_json(value, fallback=str).decode()
    except InspanError as error:
        return _result(call, str(error), failed=True)
    except Exception as error:  # noqa: BLE001 - the function is the user's
        return _result(call, f"{type(error).__name__}: {error}", failed=True)
    return _result(call, output)


async def call_back(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Call a user's function. A sync one gets a thread, because other conversations share this event loop."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments, **keywords)
    work = partial(contextvars.copy_context().run, function, *arguments, **keywords)
    value = await asyncio.get_running_loop().run_in_executor(_threads, work)
    return await value if inspect.isawaitable(value) else value


def parse_arguments(raw: object) -> dict[str, Any]:
    """Return a call's arguments. What is not a JSON object is kept under one key, for `run_tool` to refuse."""
    try:
        parsed = json.loads(raw or "{}") if isinstance(raw, str | None) else raw
    except ValueError:
        parsed = None
    return parsed if isinstance(parsed, dict) else {UNPARSED: raw}


def schema_problem(schema: Any, value: Any) -> str | None:
    """Say how a value fails a JSON Schema, if it does."""
    import jsonschema
    import referencing

    # An empty registry, or a `$ref` to a URL would be fetched.
    validator = jsonschema.validators.validator_for(schema)(schema, registry=referencing.Registry())
    error = jsonschema.exceptions.best_match(validator.iter_errors(value))
    return f"{error.json_path}: {clip(error.message, 500)}" if error else None


def _result(call: ToolCall, output: str, *, failed: bool = False) -> ToolResult:
    """A lone surrogate, as in a file name that is not UTF-8, would make every later request impossible to send."""
    return ToolResult(call.id, clip(output).encode(errors="replace").decode(), failed)


def _find(tools: Iterable[AgentTool], call: ToolCall) -> AgentTool:
    by_name = {tool.name: tool for tool in tools}
    if call.name not in by_name:
        raise ToolError(f"There is no tool {call.name!r}. {suggest(call.name, by_name) if by_name else ''}".strip())
    if call.arguments.keys() == {UNPARSED}:
        raise ToolError("The arguments are not a JSON object. Call the tool again with valid JSON.")
    if problem := schema_problem(dict(by_name[call.name].parameters), dict(call.arguments)):
        raise ToolError(f"Wrong arguments. {problem}")
    return by_name[call.name]
