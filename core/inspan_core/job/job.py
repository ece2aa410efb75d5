"""A job as a user writes it, in a file or in Python. docs/jobs.md describes each field."""

import os
from collections.abc import Callable
from typing import Annotated, Any, Literal, NoReturn, Self

from pydantic import BeforeValidator, Field, PrivateAttr

from inspan_core.errors import InputError
from inspan_core.job.section import Place, Section, dotted
from inspan_core.job.values import Dollars, Names, Paths, Word, Words, lowered
from inspan_core.job.workstream import Defaults, Workstream

MAX_WORKSTREAMS = 50_000


class WorkspaceSettings(Section):
    setup: Word = ""
    keep: Paths = ()
    copy_: Paths = Field(default=(), alias="copy")
    env: Words = ()
    read: Words = ()
    write: Words = ()


class Job(Section):
    """Workstreams to run together, and where their work goes."""

    workstreams: tuple[Workstream, ...]
    repo: Word = ""
    base: Word = ""
    branch: Word = ""
    verify: Word = ""
    budget: Dollars | None = None
    push: bool = False
    pr: Annotated[bool | Literal["draft"], BeforeValidator(lowered)] = False
    workspace: WorkspaceSettings = Field(default_factory=WorkspaceSettings)
    defaults: Defaults = Field(default_factory=Defaults)

    _describe: Callable[[Place], str] | None = PrivateAttr(None)
    _mission: Any = PrivateAttr(None)
    _ask_first: bool = PrivateAttr(False)
    _file: str = PrivateAttr("")
    _notices: list[str] = PrivateAttr(default_factory=list)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Job":
        """Read a YAML or JSON job file."""
        from inspan_core.job.load import load

        return load(path)

    def refuse(self, place: Place, problem: str) -> NoReturn:
        """Raise an InputError that points to a place in this job: its file and line, if it came from a file."""
        raise InputError(f"{(self._describe or dotted)(place)}: {problem}")

    def overridden(self, *, backend: Names = (), **fields: Any) -> Self:
        """Return a copy with other top-level fields, and with `backend` in place of every backend that it names."""
        given = Job(workstreams=(), **fields)
        update = {name: getattr(given, name) for name in given.model_fields_set - {"workstreams"}}
        if backend:
            chosen = {"backend": Defaults(backend=backend).backend}
            update["workstreams"] = tuple(workstream.model_copy(update=chosen) for workstream in self.workstreams)
        return self.model_copy(update=update)
