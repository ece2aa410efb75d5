"""Finding the JSON that a schema asks for in what a model said."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from inspan_worker.backends.protocol import AgentError
from inspan_worker.backends.tools import schema_problem

FENCE = re.compile(r"```(?:json)?[ \t]*\n(.*?)```", re.DOTALL)
OPENING = re.compile(r"[{\[]")


class Mismatch(Exception):
    """The text holds no JSON that fits the schema."""


class UnfitAnswer(AgentError):
    """The agent has answered, but not as the schema asks."""


def fields_for(schema: type[BaseModel] | Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of Setup that ask for an instance of a pydantic model, or for data that fits a schema."""
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        return {"output_schema": schema.model_json_schema(), "parse_output": schema.model_validate_json}
    return {"output_schema": schema}


def extract(text: str, schema: dict[str, Any]) -> Any:
    problems = []
    for value in _candidates(text):
        if not (problem := schema_problem(schema, value)):
            return value
        problems.append(problem)
    raise Mismatch(problems[0] if problems else "It holds no JSON.")


def _candidates(text: str) -> Iterator[Any]:
    """Yield the whole text, then fenced blocks, then values in the prose: later ones first, as they are the final."""
    for block in (text, *reversed(FENCE.findall(text))):
        with contextlib.suppress(ValueError, RecursionError):
            yield json.loads(block)
    values, position = [], 0
    while opening := OPENING.search(text, position):
        try:
            value, position = json.JSONDecoder().raw_decode(text, opening.start())
            values.append(value)
        except json.JSONDecodeError as error:
            position = max(error.pos, opening.end())
        except RecursionError:
            break
    yield from reversed(values)
