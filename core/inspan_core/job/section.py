"""What all parts of a job have in common."""

import os
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

MAX_JOB_BYTES = 64 * 1024 * 1024

Place = tuple[str | int, ...]
"""The way to a value in a job, such as ("workstreams", 2, "needs")."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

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
