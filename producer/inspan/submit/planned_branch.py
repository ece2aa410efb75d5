"""Sorting workstreams by the branch that they land on, and pinning the commit that each branch starts from."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePosixPath

from inspan.submit.repository import Repository, open_repository
from inspan_core.errors import InputError
from inspan_core.git.git import require_git
from inspan_core.job.entry import place_of
from inspan_core.job.job import Job
from inspan_core.job.spec import Spec
from inspan_core.run.branch import Branch
from inspan_core.run.source import Source

DEFAULT_BRANCH = "inspan/<run>"
# The rules of git-check-ref-format(1), which would take a process for each name.
BAD_IN_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$|\.lock(/|$)|^(@|HEAD)$|^refs/")
MOST_NAME_BYTES = 200


@dataclass
class PlannedBranch:
    repository: Repository
    name: str
    base: str
    start: str
    """Its own tip if it exists already, and else the base."""
    base_branch: str
    specs: list[Spec] = field(default_factory=list)

    def name_in(self, run: str) -> str:
        return f"inspan/{run}" if self.name == DEFAULT_BRANCH else self.name

    def in_run(self, run: str, source: Source, clone: str) -> Branch:
        return Branch(source, self.name_in(run), self.start, self.base_branch, self.base, clone)


def plan_branches(job: Job, specs: Sequence[Spec]) -> list[PlannedBranch]:
    repositories: dict[str, Repository] = {}
    branches: dict[tuple[str, str], PlannedBranch] = {}

    @cache
    def key_of(repo: str) -> str:
        """One repository may be named in several ways."""
        require_git()
        opened = open_repository(repo)
        repositories.setdefault(opened.source.key, opened)
        return opened.source.key

    @cache
    def pin(source_key: str, base: str) -> str:
        return repositories[source_key].commit(base)

    for spec in specs:
        if not spec.has_repo:
            continue
        with _blaming(job, spec, "repo"):
            source_key, name = key_of(spec.repo), spec.branch or DEFAULT_BRANCH
        with _blaming(job, spec, "base"):
            base = pin(source_key, spec.base)
            if (source_key, name) not in branches:
                branches[source_key, name] = _plan(repositories[source_key], name, base, spec.base)
            if branches[source_key, name].base != base:
                raise InputError(f"the branch {name} would have two bases. Give {spec.id} a `branch` of its own.")
        branches[source_key, name].specs.append(spec)
    for repository in repositories.values():
        _check_names(job, repository, [branch for branch in branches.values() if branch.repository is repository])
    return list(branches.values())


def _plan(repository: Repository, name: str, base: str, base_as_typed: str) -> PlannedBranch:
    base_branch = repository.default_branch if base_as_typed in ("", "HEAD") else base_as_typed
    if f"refs/remotes/{base_branch}" in repository.refs:
        base_branch = base_branch.partition("/")[2].removesuffix("HEAD")
    elif not repository.tip(base_branch):
        base_branch = ""
    return PlannedBranch(repository, name, base, repository.tip(name) or base, base_branch)


def _check_names(job: Job, repository: Repository, branches: Sequence[PlannedBranch]) -> None:
    """Git stores branches as files, so `feat` and `feat/x` cannot both exist."""
    names = repository.branches() | {branch.name for branch in branches}
    name_inside = {folder: name for name in names for folder in _folders(name)}
    for branch in branches:
        with _blaming(job, branch.specs[0], "branch"):
            if BAD_IN_BRANCH.search(branch.name) or len(branch.name.encode()) > MOST_NAME_BYTES:
                mended = BAD_IN_BRANCH.sub("-", branch.name)[:100].strip("-/.") or "work"
                raise InputError(f"{branch.name!r} is not a valid branch name. Try {mended!r}.")
            name_above = next((folder for folder in _folders(branch.name) if folder in names), None)
            if clash := name_inside.get(branch.name) or name_above:
                raise InputError(
                    f"git cannot have both {branch.name} and {clash} as branches. Choose another `branch`."
                )


def _folders(name: str) -> list[str]:
    return [str(folder) for folder in PurePosixPath(name).parents[:-1]]


@contextmanager
def _blaming(job: Job, spec: Spec, field: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        job.refuse(place_of(job, spec.entry, field), str(error))
