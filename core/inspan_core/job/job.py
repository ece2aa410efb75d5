"""A job as a user writes it, in a file or in Python. docs/jobs.md describes each field."""

import os
from typing import Annotated, Any, Literal, NoReturn, Self

from pydantic import BeforeValidator, Field, PrivateAttr

from inspan_core.errors import InputError
from inspan_core.job.job_file import JobFile
from inspan_core.job.merge_rules import MergeRules
from inspan_core.job.section import Place, Section, dotted
from inspan_core.job.values import Count, Dollars, Folder, Names, Paths, Seconds, Text, Word, Words, lowered
from inspan_core.job.workstream import NO_REPO, Defaults, Workstream

MAX_WORKSTREAMS = 50_000


def _few_enough(workstreams: Any) -> Any:
    """Each becomes a model of some kilobytes, so they are counted before that."""
    if isinstance(workstreams, list | tuple) and sum(isinstance(item, dict) for item in workstreams) > MAX_WORKSTREAMS:
        raise ValueError(too_many(len(workstreams)))
    return workstreams


def too_many(count: int) -> str:
    return f"{count:,} workstreams are more than {MAX_WORKSTREAMS:,}. Split the job."


class WorkspaceSettings(Section):
    setup: Word = ""
    setup_inputs: Paths = ()
    keep: Paths = ()
    copy_: Paths = Field(default=(), alias="copy")
    env: Words = ()
    read: Words = ()
    write: Words = ()


class Research(Section):
    """A topic, and the shape of its tree of questions."""

    topic: Annotated[Word, Field(min_length=1)]
    depth: Count = 2
    breadth: Count = 3
    document: Word = ""
    """The file to write. By default it is named for the topic."""


class Job(Section):
    """Workstreams to run together, or a goal or a topic that an agent makes them of; and where their work goes."""

    workstreams: Annotated[tuple[Workstream, ...], BeforeValidator(_few_enough)] = ()
    goal: Text = ""
    rounds: Count = 3
    ask_first: bool = False
    """The run ends after its plan, until that is approved."""
    research: Research | None = None

    repo: Word = ""
    base: Word = ""
    branch: Word = ""
    dir: Folder = ""
    verify: Word = ""
    gate_slots: Count | None = None
    gate_timeout: Seconds | None = None
    red_base: Annotated[Literal["hold", "fix"], BeforeValidator(lowered)] = "hold"
    merge: MergeRules = Field(default_factory=dict)
    budget: Dollars | None = None
    push: bool = False
    pr: Annotated[bool | Literal["draft"], BeforeValidator(lowered)] = False
    hooks: bool = True
    signoff: bool = False
    workspace: WorkspaceSettings = Field(default_factory=WorkspaceSettings)
    defaults: Defaults = Field(default_factory=Defaults)

    _file: JobFile | None = PrivateAttr(None)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a YAML or JSON job file."""
        file = JobFile(path)
        job = file.read_as(cls)
        job._file = file
        return job

    @property
    def file(self) -> JobFile | None:
        """The file that it was loaded from."""
        return self._file

    @property
    def has_repo(self) -> bool:
        """Whether a workstream that names no repository has one."""
        return (self.defaults.repo or self.repo).lower() != NO_REPO

    def refuse(self, place: Place, problem: str) -> NoReturn:
        """Raise an InputError that points to a place in this job: its file and line, if it came from a file."""
        where = self._file.where(place) if self._file else dotted(place)
        raise InputError(f"{where}: {problem}")

    def overridden(self, *, backend: Names = (), candidates: int | None = None, **fields: Any) -> Self:
        """Return a copy with other top-level fields, and with `backend` and `candidates` for every workstream."""
        given = Job(**fields)
        update = {name: getattr(given, name) for name in given.model_fields_set}
        if backend or candidates:
            chosen = Defaults.model_validate({"backend": backend or None, "candidates": candidates})
            update["defaults"] = self.defaults.with_agents_of(chosen)
            update["workstreams"] = tuple(workstream.with_agents_of(chosen) for workstream in self.workstreams)
        return self.model_copy(update=update)

    def to_stored(self) -> bytes:
        return self.model_dump_json(exclude_unset=True, by_alias=True).encode()
