"""The values of a job's fields, in the forms that people type them."""

import posixpath
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationError

from inspan_core.durations import seconds_of
from inspan_core.errors import InputError
from inspan_core.globs import MOST_STARS, THIS_FOLDER
from inspan_core.run import namespaces

ROOT = "."


def parse(kind: Any, text: str, option: str) -> Any:
    """Read a command's option as a job's field is read."""
    try:
        return TypeAdapter(kind).validate_python(text)
    except ValidationError as error:
        raise InputError(f"{option}: {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None


def slug(text: str) -> str:
    """Return text in a form that is fit for an id or a file's name."""
    return re.sub(r"[^\w.-]+", "-", text)[-100:].strip("-.")


def _seconds(value: Any) -> Any:
    if hasattr(value, "total_seconds"):
        return value.total_seconds()
    if not isinstance(value, str) or re.fullmatch(r"\s*-?\d+(\.\d+)?\s*", value):
        return value
    seconds = seconds_of(value)
    if seconds is None:
        raise ValueError(f"{value!r} is not a duration. Write seconds, or a form such as 90m or 1h30m")
    return seconds


def _dollars(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not (amount := re.fullmatch(r"(?:\$|USD)?\s*(-?\d*\.?\d+)\s*(?:\$|USD)?", value.strip(), re.IGNORECASE)):
        raise ValueError(
            f"{value!r} is not an amount in US dollars. Write a form such as 1500 or $12.50, without commas"
        )
    return amount[1]


def listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _issue(value: Any) -> Any:
    if isinstance(value, str):
        return None if lowered(value) == "tbd" else value.strip().removeprefix("#")
    return value


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("it holds a NUL character, which no command line can carry")
    return text


def _inside(path: str) -> str:
    if path.startswith("/") or {"..", ".git"} & set(path.split("/")):
        raise ValueError(f"{path!r} must be a path inside the repository, relative to its root")
    if len(re.findall(r"\*+", path)) > MOST_STARS:
        raise ValueError(f"{path!r} has more than {MOST_STARS} stars. One star reaches into folders too")
    return (path if "*" in path else path.removeprefix(THIS_FOLDER)).rstrip("/")


def folder_inside(path: str) -> str:
    """Return a `dir` in its plain form. Empty is one that is not set."""
    if path.startswith(("/", "~/")) or {"..", ".git"} & set(path.lower().split("/")) or "\n" in path:
        raise ValueError(f"{path!r} must be a folder inside the repository, from its root, such as services/billing")
    return posixpath.normpath(path) if path else ""


def _namespace(name: str) -> str:
    if name and (problem := namespaces.problem(name)):
        raise ValueError(problem)
    return name


Text = Annotated[str, AfterValidator(_without_nul)]
Word = Annotated[Text, AfterValidator(str.strip)]
Words = Annotated[tuple[Word, ...], BeforeValidator(listed)]
Paths = Annotated[tuple[Annotated[Word, AfterValidator(_inside)], ...], BeforeValidator(listed)]
Folder = Annotated[Word, AfterValidator(folder_inside)]
Names = Annotated[tuple[Annotated[Word, BeforeValidator(lowered)], ...], BeforeValidator(listed)]
Namespace = Annotated[Word, AfterValidator(_namespace)]
Count = Annotated[int, Field(gt=0)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_seconds)]
Dollars = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_dollars)]
Issue = Annotated[Count | None, BeforeValidator(_issue)]
