"""A job's file: reading it, and finding the line of each of its values."""

import os
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from inspan_core.errors import InputError, near_miss
from inspan_core.job.document import Document
from inspan_core.job.problems import refusal
from inspan_core.job.section import Place
from inspan_core.job.workstream import Workstream

Model = TypeVar("Model", bound=BaseModel)


class JobFile:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._document = Document(path, typed={"output_schema", "agent", "context"})
        self.path = self._document.path
        self._is_list = isinstance(self._document.data, list)
        if not isinstance(self._document.data, list | dict):
            raise InputError(
                f"{self.where(())}: a job is a list of workstreams, or a mapping with a `workstreams` list."
            )
        self.notices = self._drop_unknown_fields() if self._is_list else []

    def read_as(self, model: type[Model]) -> Model:
        data = self._document.data
        try:
            return model.model_validate({"workstreams": data} if self._is_list else data)
        except ValidationError as error:
            raise refusal(error, model, self.where) from None

    def where(self, place: Place) -> str:
        return self._document.where(place[1:] if self._is_list else place)

    def _drop_unknown_fields(self) -> list[str]:
        """amplihack ignores unknown keys, so files in its form have them. Return one notice for each such key."""
        notices: dict[str, str] = {}
        for index, entry in enumerate(self._document.data):
            if not isinstance(entry, dict):
                continue
            for name in [name for name in entry if name not in Workstream.model_fields]:
                del entry[name]
                if name in notices:
                    continue
                notices[name] = f"{self._document.where((index, name))}: ignoring the unknown field {name!r}."
                if meant := near_miss(name, Workstream.model_fields):
                    notices[name] += f" Did you mean {meant!r}?"
        return list(notices.values())
