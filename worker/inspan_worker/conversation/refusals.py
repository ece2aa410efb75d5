"""What is refused before a runtime starts."""

import re
from collections.abc import Mapping, Sequence

from inspan_core.errors import InputError
from inspan_worker import backends
from inspan_worker.backends.protocol import AgentTool, Setup
from inspan_worker.backends.tools.workspace_tools import KINDS


def check_setup(backend_name: str, setup: Setup) -> None:
    in_use = {"tools": setup.tools, "max_turns": setup.max_turns, **vars(setup.hooks)}
    backends.check_options(backend_name, setup.options, (name for name, value in in_use.items() if value))
    if setup.max_turns is not None and not (isinstance(setup.max_turns, int) and setup.max_turns > 0):
        raise InputError(f"max_turns is {setup.max_turns!r}. Give a whole number from 1, or None for no limit.")
    check_tools(setup.tools)
    if setup.output_schema is not None:
        _check_schema(setup.output_schema)


def check_tools(tools: Sequence[AgentTool]) -> None:
    taken = set(KINDS)
    for tool in tools:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool.name):
            raise InputError(f"The tool name {tool.name!r} is not valid. Use up to 64 letters, digits, _ and -.")
        if tool.name in taken:
            raise InputError(f"There is already a tool named {tool.name!r}. Rename yours.")
        taken.add(tool.name)


def _check_schema(schema: object) -> None:
    import jsonschema

    if not isinstance(schema, Mapping):
        raise InputError(f"The output schema is {schema!r}. Give a JSON Schema or a pydantic model.")
    try:
        jsonschema.validators.validator_for(schema).check_schema(dict(schema))
    except jsonschema.SchemaError as error:
        raise InputError(f"The output schema is not valid at {error.json_path}: {error.message}") from None
