"""One item of a job's `workstreams` list, and the workstreams that it stands for."""

import json
import os
import re
import shlex
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn

from pydantic_core import to_json

from inspan_core.errors import InputError, suggest
from inspan_core.job.candidate import Candidate
from inspan_core.job.document import read_text
from inspan_core.job.job import Job
from inspan_core.job.recipes.library import Library
from inspan_core.job.recipes.recipe import PLAIN
from inspan_core.job.section import Place
from inspan_core.job.size import Oversize, Size, bytes_in
from inspan_core.job.spec import KindName, Spec
from inspan_core.job.values import ROOT, folder_inside, slug
from inspan_core.job.workstream import NO_REPO, Defaults

EACH = "{each}"
FILLED = ("id", "task", "description", "repo", "base", "branch", "dir", "job_dir", "verify", "job_verify")
DEFAULT_TIMEOUT_S = 7200
ID = re.compile(r"\w[\w.-]{0,127}")


@dataclass(frozen=True)
class Surroundings:
    """What a job's workstreams take from the place where it is expanded."""

    backends: Collection[str]
    default_backend: Callable[[str], str]
    """Chooses by the agent binary."""
    library: Library
    agent_binary: str = ""
    timeout_s: float | None = None


def place_of(job: Job, entry: int, field: str) -> Place:
    """Return where a workstream's field was written: in the workstream, in `defaults` or at the top."""
    is_its_own = entry < len(job.workstreams) and field in job.workstreams[entry].model_fields_set
    if not is_its_own and field in job.defaults.model_fields_set:
        return ("defaults", field)
    if not is_its_own and field in job.model_fields_set:
        return (field,)
    return ("workstreams", entry, field)


def kind_of(action: str | None, recipe: str, expect: str | None) -> KindName:
    if action:
        return "memory"
    if recipe not in PLAIN:
        return "recipe"
    return "answer" if expect == "answer" else "code"


class Entry:
    def __init__(self, job: Job, index: int, surroundings: Surroundings) -> None:
        self._job = job
        self._index = index
        self._surroundings = surroundings
        self._folder = job.file.path.parent if job.file else Path()
        self._own = job.workstreams[index]
        inherited = {"repo": job.repo, "base": job.base, "branch": job.branch, "dir": job.dir}
        inherited |= {"agent_binary": surroundings.agent_binary, **_given(job.defaults)}
        if job.has_repo and self._own.repo.lower() == NO_REPO:
            inherited.pop("verify", None)  # which is the repository's
        self._merged = self._own.model_copy(update=inherited | _given(self._own))

    def refuse(self, field: str, problem: str) -> NoReturn:
        self._job.refuse(place_of(self._job, self._index, field), problem)

    def choose_id(self, taken: set[str]) -> str:
        """Return the entry's id, or make one from its issue, its branch or its position, and add that to `taken`."""
        own, position = self._own, self._index + 1
        if own.id:
            return own.id
        if own.issue:
            chosen = f"issue-{own.issue}"
        elif EACH in own.branch:
            chosen = f"ws-{position}"
        else:
            chosen = slug(own.branch.rpartition("/")[2]) or f"ws-{position}"
        while chosen in taken:
            chosen += f"-{position}"
        taken.add(chosen)
        return chosen

    def specs(self, entry_id: str, size: Size) -> Iterator[Spec]:
        """`size` is that of the job's workstreams so far."""
        fields, values = self._common_fields(), self._values()
        self._count(fields, [value or "" for value, _ in values], size)
        self._check_schema()
        self._check_templates(fields)
        for value, value_in_ids in values:
            filled: dict[str, Any] = {
                "id": self._id(entry_id, value_in_ids),
                "needs": tuple(self._fill("needs", need, value_in_ids) for need in fields["needs"]),
            }
            for field in ("repo", "base", "branch"):
                filled[field] = self._fill(field, fields[field], value)
            for field in ("verify", "job_verify"):
                filled[field] = self._fill_command(fields[field], value)
            if fields["dir"] or fields["job_dir"]:
                filled |= self._folders(fields, filled["repo"], value)
            if value is not None:
                for field in ("task", "description"):
                    filled[field] = fields[field].replace(EACH, value)
            yield Spec.model_construct(**fields | filled)

    def _count(self, fields: dict[str, Any], values: list[str], size: Size) -> None:
        """Add the size of its workstreams as they will be stored, before any is made."""
        try:
            stored = Spec.model_construct(**fields).model_dump_json(exclude_defaults=True)
        except ValueError as error:
            self._job.refuse(("workstreams", self._index), f"it holds a value that JSON cannot carry ({error}).")
        uses = sum(fields[field].count(EACH) for field in FILLED) + sum(need.count(EACH) for need in fields["needs"])
        try:
            size.add_bytes(len(values) * bytes_in(stored))
            if uses:
                size.add_bytes(uses * sum(bytes_in(shlex.quote(value)) for value in values))
        except Oversize as error:
            problem = f"the job is too large, as each workstream has its own copy of all that it is given: {error}."
            self._job.refuse(("workstreams", self._index), problem)

    def _check_templates(self, fields: dict[str, Any]) -> None:
        if fields["kind"] != "recipe":
            return
        try:
            self._surroundings.library.try_templates(
                fields["recipe"], {"task_description": fields["task"], **fields["context"]}
            )
        except InputError as error:
            self.refuse("recipe", str(error))

    def _common_fields(self) -> dict[str, Any]:
        merged = self._merged
        recipe = self._recipe()
        expect = self._expect(recipe)
        description = merged.description
        if merged.action and not description:  # which names the source of what it learns
            description = merged.task_file
        return dict(merged) | {
            "kind": kind_of(merged.action, recipe, expect),
            "task": self._task(),
            "task_file": "",
            "each": None,
            **self._agents(),
            "recipe": recipe,
            "expect": expect,
            "description": description,
            "timeout": self._timeout_s(),
            "job_verify": self._job.verify,
            "job_dir": self._job.dir if self._job.verify else "",
            "entry": self._index,
        }

    def _values(self) -> list[tuple[str | None, str | None]]:
        """Return each value of `each` with its form in an id: a path's last part, where that tells them apart."""
        values = self._own.each
        if values is None:
            return [(None, None)]
        if not values or not all(values):
            self.refuse("each", "`each` is empty or has an empty value. List the values, or remove it.")
        in_ids = [slug(value.rstrip("/").rpartition("/")[2].removesuffix(".git")) for value in values]
        if len(set(in_ids)) < len(values):
            in_ids = [slug(value) for value in values]
        return list(zip(values, in_ids, strict=True))

    def _id(self, entry_id: str, value: str | None) -> str:
        if value is not None and EACH not in entry_id:
            entry_id = f"{entry_id}-{EACH}"
        filled = self._fill("id", entry_id, value)
        if not ID.fullmatch(filled):
            self.refuse("id", f"{filled!r} is not a valid id. Try {slug(filled) or 'ws-1'!r}.")
        return filled

    def _fill(self, field: str, template: str, value: str | None) -> str:
        if value is None and EACH in template:
            self.refuse(field, f"`{field}` holds {EACH}, but the workstream has no `each` list. Add one.")
        return template.replace(EACH, value or "")

    def _fill_command(self, template: str, value: str | None) -> str:
        quoted = None if value is None else shlex.quote(value)
        if quoted != value and EACH in template and re.search(r"""['"`\\]""", template):
            self.refuse(
                "verify", f"{value!r} needs quoting in a shell. Remove the quotes from `verify`: inspan adds them."
            )
        return self._fill("verify", template, quoted)

    def _folders(self, fields: dict[str, Any], repo: str, value: str | None) -> dict[str, str]:
        if repo.lower() == NO_REPO:
            if self._own.dir not in ("", ROOT):
                self.refuse("dir", "`dir` is a folder of a repository, and `repo` is none. Remove one.")
            return {"dir": "", "job_dir": ""}
        folders = {}
        for field in ("dir", "job_dir"):
            try:
                folder = folder_inside(self._fill("dir", fields[field], value))
            except ValueError as error:
                self.refuse("dir", f"{error}.")
            folders[field] = "" if folder == ROOT else folder
        return folders

    def _task(self) -> str:
        task = self._own.task
        if self._own.task_file:
            if task:
                self.refuse("task_file", "`task` and `task_file` are both given. Remove one.")
            try:
                task = read_text(self._folder / os.path.expanduser(self._own.task_file))
            except InputError as error:
                self.refuse("task_file", str(error))
        if not task.strip():
            self.refuse("task", "the workstream has no task. Say what to do in `task`, or name a `task_file`.")
        return task

    def _agents(self) -> dict[str, Any]:
        """With no backend of its own, its judge is like its first candidate. A lone candidate is just its agent."""
        merged, candidates = self._merged, self._candidates()
        backend, model, binary = self._known("backend", merged.backend), merged.model, _binary(merged.agent_binary)
        if len(candidates) == 1 or (candidates and not backend and all(rival.backend for rival in candidates)):
            backend, model, binary = candidates[0].in_place_of(backend, model, binary)
        return {
            "backend": backend or (self._surroundings.default_backend(binary),),
            "model": model,
            "agent_binary": binary,
            "candidates": candidates if len(candidates) > 1 else (),
        }

    def _candidates(self) -> tuple[Candidate, ...]:
        if self._own.action:
            return ()
        return tuple(
            candidate.model_copy(
                update={
                    "backend": self._known("candidates", candidate.backend),
                    "agent_binary": _binary(candidate.agent_binary),
                }
            )
            for candidate in self._merged.candidates
        )

    def _known(self, field: str, backends: tuple[str, ...]) -> tuple[str, ...]:
        known = self._surroundings.backends
        for name in backends:
            if name not in known:
                self.refuse(field, f"unknown backend {name!r}. {suggest(name, known)}")
        return tuple(dict.fromkeys(backends))

    def _recipe(self) -> str:
        """Return its key in the library."""
        if not self._merged.recipe:
            return ""
        try:
            key = self._surroundings.library.add(self._merged.recipe, self._folder)
        except InputError as error:
            self.refuse("recipe", str(error))
        if key not in PLAIN and self._merged.output_schema is not None:
            self.refuse("output_schema", "a recipe has no `output_schema`. Use `parse_json` on its last step.")
        return key

    def _expect(self, recipe: str) -> str:
        expect = self._merged.expect
        if self._own.action:
            for field in self._own.model_fields_set & {"verify", "output_schema", "recipe"}:
                self.refuse(field, f"a workstream with an `action` runs no agent, so it has no `{field}`. Remove it.")
            return "answer"
        if self._merged.repo.lower() == NO_REPO:
            if expect == "changes":
                self.refuse("expect", "`expect: changes` needs a repository, and `repo` is none. Expect an `answer`.")
            return expect or "answer"
        if expect:
            return expect
        return self._surroundings.library.recipes[recipe].expect if recipe else "changes"

    def _timeout_s(self) -> float:
        if self._own.timeout and self._own.max_runtime:
            self.refuse("max_runtime", "`timeout` and `max_runtime` mean the same. Remove one.")
        given = self._own.max_runtime or self._merged.timeout or self._merged.max_runtime
        return given or self._surroundings.timeout_s or DEFAULT_TIMEOUT_S

    def _check_schema(self) -> None:
        schema = self._merged.output_schema
        if schema is not None and (problem := _schema_problem(to_json(schema))):
            self.refuse("output_schema", f"`output_schema` is not a JSON Schema: {problem}.")


@lru_cache(8)
def _schema_problem(stored: bytes) -> str | None:
    """A check is slow, and a job's workstreams mostly share their schemas."""
    import jsonschema

    schema = json.loads(stored)
    try:
        jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator).check_schema(schema)
    except jsonschema.SchemaError as error:
        return error.message
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        return f"its `$schema` or a `pattern` cannot be read ({error})"
    return None


def _binary(binary: str) -> str:
    """A relative path would mean something else in each directory that a nested process works in."""
    return str(Path(os.path.expanduser(binary)).absolute()) if "/" in binary else binary


def _given(section: Defaults) -> dict[str, Any]:
    return {name: value for name in section.model_fields_set if (value := getattr(section, name)) != ""}
