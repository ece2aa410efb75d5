"""Reading a job file, and saying what is wrong with it."""

import os
from collections.abc import Callable
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from inspan_core.errors import InputError, suggest
from inspan_core.job.document import Document
from inspan_core.job.job import Job
from inspan_core.job.section import Place, dotted
from inspan_core.job.workstream import Workstream

MOST_PROBLEMS = 10


def load(path: str | os.PathLike[str]) -> Job:
    document = Document(path, typed={"output_schema", "agent", "context"})
    data = document.data
    is_list = isinstance(data, list)

    def describe(place: Place) -> str:
        return document.where(place[1:] if is_list else place)

    if not isinstance(data, list | dict):
        raise InputError(f"{describe(())}: a job is a list of workstreams, or a mapping with a `workstreams` list.")
    notices = _drop_unknown_fields(data, document) if isinstance(data, list) else []
    try:
        job = Job.model_validate({"workstreams": data} if is_list else data)
    except ValidationError as error:
        raise refusal(error, describe) from None
    job._describe, job._file, job._notices = describe, str(document.path), notices
    return job


def refusal(error: ValidationError, describe: Callable[[Place], str]) -> InputError:
    problems = {describe(problem["loc"]): explain(problem) for problem in error.errors()[:MOST_PROBLEMS]}
    return InputError("\n".join(f"{where}: {problem}" for where, problem in problems.items()))


def _drop_unknown_fields(entries: list[Any], document: Document) -> list[str]:
    """amplihack ignores unknown keys, so files in its form have them. Return one notice for each such key."""
    notices: dict[str, str] = {}
    for index, entry in enumerate(entries):
        for name in [name for name in entry if name not in Workstream.model_fields] if isinstance(entry, dict) else []:
            del entry[name]
            if name not in notices:
                hint = suggest(name, Workstream.model_fields)
                where = document.where((index, name))
                notices[name] = f"{where}: ignoring the unknown field {name!r}. {hint if '?' in hint else ''}".strip()
    return list(notices.values())


def explain(problem: ErrorDetails) -> str:
    """Put one of pydantic's complaints about a job in a user's words."""
    place = problem["loc"]
    name = next((step for step in reversed(place) if isinstance(step, str) and step.isidentifier()), "job")
    match problem["type"]:
        case "extra_forbidden":
            return f"unknown field {place[-1]!r}. {suggest(str(place[-1]), _fields_at(place[:-1]), most=40)}"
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


def _fields_at(place: Place) -> list[str]:
    model: type[BaseModel] = Job
    for step in place:
        if field := model.model_fields.get(str(step)):
            model = _model_in(field.annotation) or model
    return [field.alias or name for name, field in model.model_fields.items()]


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
