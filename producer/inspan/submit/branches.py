"""Sorting workstreams into lanes: one for each branch of each repository, pinned to the commit that it starts from."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from inspan.submit.repository import Repository, open_repository
from inspan_core.errors import InputError
from inspan_core.git.git import require_git
from inspan_core.job.expand import place_of
from inspan_core.job.job import Job
from inspan_core.job.spec import Spec
from inspan_core.run.branch import Branch
from inspan_core.run.source import Source

DEFAULT_BRANCH = "inspan/<run>"
# The rules of git-check-ref-format(1), which would take a process for each name.
BAD_IN_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$|\.lock(/|$)|^(@|HEAD)$|^refs/")


@dataclass
class PlannedBranch:
    repository: Repository
    branch: str
    base: str
    start: str
    base_branch: str
    specs: list[Spec] = field(default_factory=list)

    def in_run(self, run: str, source: Source) -> Branch:
        branch = f"inspan/{run}" if self.branch == DEFAULT_BRANCH else self.branch
        return Branch(source, branch, self.start, self.base_branch)


def plan_lanes(job: Job, specs: Sequence[Spec]) -> list[PlannedBranch]:
    by_name: dict[str, Repository] = {}
    by_key: dict[str, Repository] = {}
    bases: dict[tuple[str, str], str] = {}
    lanes: dict[tuple[str, str], PlannedBranch] = {}
    for spec in specs:
        if not spec.has_repo:
            continue
        require_git()
        if spec.repo not in by_name:
            with _blaming(job, spec, "repo"):
                opened = open_repository(spec.repo)
                by_name[spec.repo] = by_key.setdefault(opened.source.key, opened)
        repository, branch = by_name[spec.repo], spec.branch or DEFAULT_BRANCH
        key = repository.source.key
        with _blaming(job, spec, "base"):
            base = bases[key, spec.base] = bases.get((key, spec.base)) or repository.commit(spec.base)
            if (key, branch) not in lanes:
                named = spec.base.removeprefix("origin/") or repository.default_branch
                base_branch = named if repository.tip(named) else ""
                lanes[key, branch] = PlannedBranch(
                    repository, branch, base, repository.tip(branch) or base, base_branch
                )
            if lanes[key, branch].base != base:
                raise InputError(f"the branch {branch} would have two bases. Give {spec.id} a `branch` of its own.")
        lanes[key, branch].specs.append(spec)
    for repository in by_key.values():
        _check_names(job, repository, [lane for lane in lanes.values() if lane.repository is repository])
    return list(lanes.values())


def _check_names(job: Job, repository: Repository, lanes: Sequence[PlannedBranch]) -> None:
    """Git stores branches as files, so `feat` and `feat/x` cannot both exist."""
    names = repository.branches() | {lane.branch for lane in lanes}
    inside = {str(folder): name for name in names for folder in PurePosixPath(name).parents[:-1]}
    for lane in lanes:
        with _blaming(job, lane.specs[0], "branch"):
            if BAD_IN_BRANCH.search(lane.branch) or len(lane.branch.encode()) > 200:
                mended = BAD_IN_BRANCH.sub("-", lane.branch)[:100].strip("-/.") or "work"
                raise InputError(f"{lane.branch!r} is not a valid branch name. Try {mended!r}.")
            above = (str(folder) for folder in PurePosixPath(lane.branch).parents if str(folder) in names)
            if clash := inside.get(lane.branch) or next(above, None):
                raise InputError(
                    f"git cannot have both {lane.branch} and {clash} as branches. Choose another `branch`."
                )


@contextmanager
def _blaming(job: Job, spec: Spec, field: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        job.refuse(place_of(job, spec.entry, field), str(error))
