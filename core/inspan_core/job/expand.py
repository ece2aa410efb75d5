"""From the workstreams that a job lists to the ones that run: defaults applied, `each` unrolled, ids given."""

import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

from pydantic import ValidationError

from inspan_core.errors import InputError, suggest
from inspan_core.job.document import read_text
from inspan_core.job.job import MAX_WORKSTREAMS, Job
from inspan_core.job.recipes.library import Library
from inspan_core.job.recipes.recipe import PLAIN
from inspan_core.job.section import MAX_JOB_BYTES, Place
from inspan_core.job.spec import NO_REPO, Spec
from inspan_core.job.workstream import Defaults

EACH = "{each}"
DEFAULT_TIMEOUT_S = 7200
ID = re.compile(r"\w[\w.-]{0,127}")


def place_of(job: Job, entry: int, field: str) -> Place:
    """Return where a workstream's field was written: in the workstream, in `defaults` or at the top."""
    if field not in job.workstreams[entry].model_fields_set:
        if field in job.defaults.model_fields_set:
            return ("defaults", field)
        if field in job.model_fields_set:
            return (field,)
    return ("workstreams", entry, field)


def expand(job: Job, backends: Collection[str], environ: Mapping[str, str], library: Library) -> list[Spec]:
    """Recipes are read into `library`. `needs` is left as it was written: graph.py resolves it."""
    count = sum(len(workstream.each or [None]) for workstream in job.workstreams)
    if not count:
        job.refuse(("workstreams",), "the job has no workstreams. Add one, such as `- task: Fix the failing test.`")
    if count > MAX_WORKSTREAMS:
        job.refuse(("workstreams",), f"{count:,} workstreams are more than {MAX_WORKSTREAMS:,}. Split the job.")

    inherited = {
        "repo": job.repo,
        "base": job.base,
        "branch": job.branch,
        "agent_binary": environ.get("AMPLIHACK_AGENT_BINARY", "").strip(),
        **_given(job.defaults),
    }
    default_timeout_s = _default_timeout_s(environ)
    chosen_ids = {workstream.id for workstream in job.workstreams}
    specs: dict[str, Spec] = {}
    size = 0
    for index in range(len(job.workstreams)):
        entry = _Entry(job, index, inherited, library)
        for spec in entry.specs(entry.name(chosen_ids), backends, default_timeout_s):
            if specs.setdefault(spec.id, spec) is not spec:
                entry.refuse("id", f"the id {spec.id!r} is used twice. Give each workstream its own.")
            if (size := size + len(spec.task)) > MAX_JOB_BYTES:
                entry.refuse("task", f"the job's tasks add up to more than {MAX_JOB_BYTES >> 20} MB. Split the job.")
    return list(specs.values())


class _Entry:
    """One item of a job's `workstreams` list."""

    def __init__(self, job: Job, index: int, inherited: Mapping[str, Any], library: Library) -> None:
        self.library = library
        self.job = job
        self.index = index
        self.own = job.workstreams[index]
        self.merged = self.own.model_copy(update={**inherited, **_given(self.own)})

    def refuse(self, field: str, problem: str) -> NoReturn:
        self.job.refuse(place_of(self.job, self.index, field), problem)

    def name(self, taken: set[str]) -> str:
        """Return the entry's id, or make one from its issue, its branch or its position."""
        if self.own.id:
            return self.own.id
        from_branch = "" if EACH in self.own.branch else slug(self.own.branch.rpartition("/")[2])
        name = f"issue-{self.own.issue}" if self.own.issue else from_branch or f"ws-{self.index + 1}"
        while name in taken:
            name += f"-{self.index + 1}"
        taken.add(name)
        return name

    def specs(self, name: str, backends: Collection[str], default_timeout_s: float) -> Iterator[Spec]:
        merged = self.merged
        self._check_schema()
        recipe = self._recipe()
        fields: dict[str, Any] = dict(merged) | {
            "task": self._task(),
            "task_file": "",
            "each": None,
            "backend": self._backends(backends),
            "agent_binary": self._binary(),
            "recipe": recipe,
            "expect": self._expect(self.library.recipes[recipe].expect if recipe else "changes"),
            "description": merged.description or (merged.task_file if merged.action else ""),
            "timeout": self._timeout_s() or default_timeout_s,
            "job_verify": self.job.verify,
            "entry": self.index,
        }
        for value, suffix in self._values():
            filled: dict[str, Any] = {
                field: self._fill(field, fields[field], value) for field in ("repo", "base", "branch")
            }
            filled |= {field: self._fill_command(fields[field], value) for field in ("verify", "job_verify")}
            if value is not None:
                filled |= {field: fields[field].replace(EACH, value) for field in ("task", "description")}
            template = name if value is None or EACH in name else f"{name}-{EACH}"
            identifier = self._fill("id", template, suffix)
            if not ID.fullmatch(identifier):
                self.refuse("id", f"{identifier!r} is not a valid id. Try {slug(identifier) or 'ws-1'!r}.")
            needs = tuple(self._fill("needs", need, suffix) for need in merged.needs)
            filled |= {"id": identifier, "needs": needs}
            yield Spec.model_construct(**fields | filled)

    def _values(self) -> list[tuple[str | None, str | None]]:
        """Return each value of `each` with its form in an id: a path's last part, where that tells them apart."""
        values = self.own.each
        if values is None:
            return [(None, None)]
        if not values or not all(values):
            self.refuse("each", "`each` is empty or has an empty value. List the values, or remove it.")
        short = [slug(value.rstrip("/").rpartition("/")[2].removesuffix(".git")) for value in values]
        return list(zip(values, short if len(set(short)) == len(values) else map(slug, values), strict=True))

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

    def _task(self) -> str:
        task = self.own.task
        if self.own.task_file:
            if task:
                self.refuse("task_file", "`task` and `task_file` are both given. Remove one.")
            try:
                task = read_text(Path(self.job._file).parent / Path(self.own.task_file).expanduser())
            except InputError as error:
                self.refuse("task_file", str(error))
        if not task.strip():
            self.refuse("task", "the workstream has no task. Say what to do in `task`, or name a `task_file`.")
        return task

    def _binary(self) -> str:
        """A relative path would mean something else in each directory that a nested process works in."""
        binary = self.merged.agent_binary
        return str(Path(binary).expanduser().absolute()) if "/" in binary else binary

    def _backends(self, known: Collection[str]) -> tuple[str, ...]:
        for name in self.merged.backend:
            if name not in known:
                self.refuse("backend", f"unknown backend {name!r}. {suggest(name, known)}")
        binary = self.merged.agent_binary or "claude"
        return tuple(dict.fromkeys(self.merged.backend)) or (binary if binary in ("claude", "copilot") else "cli",)

    def _recipe(self) -> str:
        try:
            key = self.merged.recipe and self.library.add(self.merged.recipe, Path(self.job._file).parent)
        except InputError as error:
            self.refuse("recipe", str(error))
        if key not in PLAIN and self.merged.output_schema is not None:
            self.refuse("output_schema", "a recipe has no `output_schema`. Use `parse_json` on its last step.")
        return key

    def _expect(self, recipes: str) -> str:
        expect = self.merged.expect
        if self.own.action:
            for field in self.own.model_fields_set & {"verify", "output_schema", "recipe"}:
                self.refuse(field, f"a workstream with an `action` runs no agent, so it has no `{field}`. Remove it.")
            return "answer"
        if self.merged.repo.lower() != NO_REPO:
            return expect or recipes
        if expect == "changes":
            self.refuse("expect", "`expect: changes` needs a repository, and `repo` is none. Expect an `answer`.")
        return expect or "answer"

    def _timeout_s(self) -> float | None:
        if self.own.timeout and self.own.max_runtime:
            self.refuse("max_runtime", "`timeout` and `max_runtime` mean the same. Remove one.")
        return self.own.max_runtime or self.merged.timeout or self.merged.max_runtime

    def _check_schema(self) -> None:
        if self.merged.output_schema is not None:
            import jsonschema

            try:
                jsonschema.validators.validator_for(self.merged.output_schema).check_schema(self.merged.output_schema)
            except jsonschema.SchemaError as error:
                self.refuse("output_schema", f"`output_schema` is not a JSON Schema: {error.message}.")


def _given(section: Defaults) -> dict[str, Any]:
    return {name: value for name in section.model_fields_set if (value := getattr(section, name)) != ""}


def slug(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text)[-100:].strip("-.")


def _default_timeout_s(environ: Mapping[str, str]) -> float:
    value = environ.get("AMPLIHACK_MAX_RUNTIME") or None
    try:
        return Defaults.model_validate({"timeout": value}).timeout or DEFAULT_TIMEOUT_S
    except ValidationError:
        raise InputError(f"AMPLIHACK_MAX_RUNTIME is {value!r}. Set it to a number of seconds.") from None
