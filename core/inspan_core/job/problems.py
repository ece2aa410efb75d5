"""Putting pydantic's complaints about a job or a recipe in a user's words."""

from collections.abc import Callable
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from inspan_core.errors import InputError, suggest
from inspan_core.job.section import Place, dotted

MOST_PROBLEMS = 10
MOST_READ = 100_000
"""pydantic gives all of its errors or none, and each takes memory."""


def refusal(error: ValidationError, model: type[BaseModel], where: Callable[[Place], str] = dotted) -> InputError:
    if error.error_count() > MOST_READ:
        return InputError(f"{where(())}: it has {error.error_count():,} mistakes. Check a small part of it first.")
    first = error.errors(include_url=False, include_context=False)[:MOST_PROBLEMS]
    problems = {where(problem["loc"]): _explain(problem, model) for problem in first}
    return InputError("\n".join(f"{place}: {problem}" for place, problem in problems.items()))


def _explain(problem: ErrorDetails, model: type[BaseModel]) -> str:
    place = problem["loc"]
    name = next((step for step in reversed(place) if isinstance(step, str) and step.isidentifier()), "job")
    match problem["type"]:
        case "extra_forbidden":
            return f"unknown field {place[-1]!r}. {suggest(str(place[-1]), _fields_at(model, place[:-1]), most=40)}"
        case "missing":
            return f"`{name}` is missing. Add it."
        case "model_type" if len(place) == 2 and place[0] == "workstreams":
            return f"{dotted(place)} must be a mapping of fields, such as `task: ...`."
        case "model_type":
            return f"{dotted(place) if place else 'it'} must be a mapping of fields, each written as `name: value`."
        case "tuple_type":
            return f"`{name}` must be a list."
        case "value_error":
            return f"`{name}`: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."
    return f"`{name}` is {problem['input']!r:.60}. {problem['msg'].replace('Input', 'It', 1)}."


def _fields_at(model: type[BaseModel], place: Place) -> list[str]:
    for step in place:
        if field := model.model_fields.get(str(step)):
            model = _model_in(field.annotation) or model
    return [field.alias or name for name, field in model.model_fields.items()]


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    for inner in get_args(annotation):
        if model := _model_in(inner):
            return model
    return None
