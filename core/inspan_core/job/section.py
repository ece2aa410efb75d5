"""What all parts of a job have in common."""

import os
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from inspan_core.run.record import UnknownField

Place = tuple[str | int, ...]
"""The way to a value in a job, such as ("workstreams", 2, "needs")."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @classmethod
    def from_stored(cls, text: str | bytes) -> Self:
        """All that is stored has been valid once. What is not valid here was written by a newer inspan."""
        try:
            return cls.model_validate_json(text, extra="forbid")
        except ValidationError as error:
            raise UnknownField(dotted(error.errors()[0]["loc"])) from None

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, data: Any) -> Any:
        """Take an empty field as one that is not set, and a path object as its text."""
        if not isinstance(data, dict):
            return data
        return {
            name: os.fspath(value) if isinstance(value, os.PathLike) else value
            for name, value in data.items()
            if value is not None or name not in cls.model_fields
        }


def dotted(place: Place) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).lstrip(".") or "job"
