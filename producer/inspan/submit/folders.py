"""`dir` at submit: the folder that a command was typed in, and whether the repository has those that a job names."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from inspan.submit.planned_branch import PlannedBranch
from inspan_core.errors import near_miss
from inspan_core.git.git import Git, repository_around
from inspan_core.job.entry import place_of
from inspan_core.job.job import Job
from inspan_core.job.spec import Spec
from inspan_core.job.values import ROOT
from inspan_core.job.workstream import NO_REPO, Workstream

Found = Literal["folder", "nothing", "outside", "file"]
FOUND_BY_ANSWER: dict[str, Found] = {"tree": "folder", "missing": "nothing", "symlink": "outside"}
"""By what `git cat-file --follow-symlinks` says. All else is a file or a broken link."""


def current_folder() -> str:
    """Return the current directory as a `dir`: empty at a repository's root, and outside any."""
    root = repository_around(Path.cwd())
    return _below(root, Path.cwd()) if root else ""


def with_gate_here(job: Job) -> Job:
    """Move a job to the subfolder in which its gate was typed. What it says of folders and gates keeps its meaning."""
    folder = current_folder()
    if not folder or not _is_about_this_repository(job):
        return job
    defaults, workstreams = job.defaults, job.workstreams
    if job.dir or defaults.dir or defaults.verify:
        defaults = defaults.model_copy(update={"dir": defaults.dir or job.dir or ROOT})
    else:
        workstreams = tuple(map(_with_own_gate_in_place, workstreams))
    return job.model_copy(update={"dir": folder, "defaults": defaults, "workstreams": workstreams})


def check_folders(job: Job, branches: Sequence[PlannedBranch]) -> Iterator[str]:
    """Refuse a `dir` that cannot be worked in, and yield notices. Only a worker can look into a URL."""
    notices: list[str] = []
    for branch in branches:
        if not branch.repository.source.is_url:
            notices += _check_branch(job, branch)
            notices += _root_notices(job, Path(branch.repository.source.location))
    yield from dict.fromkeys(notices)


def _with_own_gate_in_place(workstream: Workstream) -> Workstream:
    return workstream.model_copy(update={"dir": workstream.dir or ROOT}) if workstream.verify else workstream


def _is_about_this_repository(job: Job) -> bool:
    usual = job.defaults.repo or job.repo
    names = {workstream.repo or usual for workstream in job.workstreams} or {usual}
    places = {Path(name).expanduser().resolve() for name in names if name.lower() != NO_REPO}
    return bool(places) and places <= {Path.cwd(), repository_around(Path.cwd())}


def _check_branch(job: Job, branch: PlannedBranch) -> Iterator[str]:
    git = branch.repository.git

    @cache
    def look(folder: str) -> Found:
        asked = os.fsencode(f"{branch.start}:{folder}\n")
        words = git("cat-file", "--batch-check=%(objecttype)", "--follow-symlinks", stdin=asked).split()
        return FOUND_BY_ANSWER.get(words[0] if ":" not in words[0] else words[-1], "file")

    def check(folder: str, place: tuple[str | int, ...], *, may_be_new: bool) -> Iterator[str]:
        found = look(folder) if folder else "folder"
        if found == "nothing" and may_be_new:
            yield f"{folder} is not in the repository yet, so the work has to create it."
        elif found != "folder":
            job.refuse(place, _problem(git, branch.start, folder, found))

    for spec in branch.specs:
        yield from check(spec.dir, place_of(job, spec.entry, "dir"), may_be_new=_may_be_new(spec, spec.dir))
    for folder in dict.fromkeys(spec.job_dir for spec in branch.specs):
        yield from check(folder, ("dir",), may_be_new=any(_may_be_new(spec, folder) for spec in branch.specs))


def _may_be_new(spec: Spec, folder: str) -> bool:
    return bool(spec.needs) or spec.may_create(folder)


def _problem(git: Git, commit: str, folder: str, found: Found) -> str:
    if found == "outside":
        return f"{folder} leads out of the repository, through a symbolic link. Name a folder inside it in `dir`."
    if found == "file":
        return f"{folder} is not a folder. Name one in `dir`, from the repository's root."
    missing = f"the commit that the work starts from has no folder {folder}."
    if (git.cwd / folder).is_dir():
        return f"{missing} Commit it, or name it in the task that is to create it."
    folders = git.names("ls-tree", "-rdz", "--name-only", commit)
    ending_so = [name for name in folders if name.endswith(f"/{folder}")]
    if meant := ending_so[0] if ending_so else near_miss(folder, folders):
        return f"{missing} Did you mean {meant!r}? `dir` is a path from the repository's root."
    return f"{missing} `dir` is a path from the repository's root. If the work is to create it, name it in the task."


def _root_notices(job: Job, root: Path) -> Iterator[str]:
    if job.dir or job.defaults.dir or any(workstream.dir for workstream in job.workstreams):
        return
    folder = _below(root, Path.cwd())
    if job.file and not folder:
        folder = _below(root, job.file.path.parent.resolve())
    if folder:
        yield (
            f"The job has no `dir`, so setup, agents and gates start at the repository's root, not in {folder}. "
            f"Choose with `dir: {folder}` or `dir: {ROOT}`."
        )


def _below(root: Path, path: Path) -> str:
    return str(path.relative_to(root)) if root in path.parents else ""
