"""Looking at a run's work, whether it has landed or not."""

import os
from pathlib import Path

from inspan.delivery.destination import Destination
from inspan_core.errors import InputError
from inspan_core.git.git_cache import GitCache
from inspan_core.ledger.stored_run import StoredRun


def diff(record: StoredRun, home: Path, workstream: str | None, *, stat: bool) -> bytes:
    form = ["--stat"] if stat else ["--patch", "--binary"]
    if workstream is None:
        return _diff_of_branches(record, home, form)
    work = record.read(record.require(workstream)).work.get(workstream)
    if not work:
        return b""
    cache = GitCache(home, work.branch.branch.source, record.blobs)
    if work.kept and work.start:
        cache.require(work.kept)
        parts = [cache.git.run("diff", *form, work.start, work.kept).stdout]
        for name, commit in record.work_notes(workstream).aside.items():
            parts += [os.fsencode(f"# Left in {name}\n"), cache.git.run("diff", *form, f"{commit}^", commit).stdout]
        return b"".join(parts)
    if work.landed and work.branch.head:
        cache.require(work.branch.head)
        return cache.git.run("show", "--format=", "--remerge-diff", *form, work.landed).stdout
    return b""


def _diff_of_branches(record: StoredRun, home: Path, form: list[str]) -> bytes:
    landed = [(view.branch, view.head) for view in record.read([]).branches if view.head]
    parts = []
    for branch, head in landed:
        cache = GitCache(home, branch.source, record.blobs)
        cache.require(branch.start, head)
        if len(landed) > 1:
            parts.append(f"# {branch.name} of {branch.source.name}\n".encode())
        parts.append(cache.git.run("diff", *form, branch.start, head).stdout)
    return b"".join(parts)


def fetch(record: StoredRun, home: Path, workstream: str, branch: str | None) -> str:
    work = record.read(record.require(workstream)).work.get(workstream)
    if not work or not work.kept:
        why = f"its work has landed on {work.branch.branch.name}" if work and work.landed else "it has changed nothing"
        raise InputError(f"There is nothing to fetch for {workstream}: {why}.")
    destination = Destination.of(work.branch.branch, record.blobs, home)
    branch = branch or f"inspan/{record.id}-{workstream}"
    if branch.startswith("-") or destination.git.maybe("check-ref-format", f"refs/heads/{branch}") is None:
        raise InputError(f"{branch!r} is not a valid branch name. Choose another with --branch.")
    destination.bring(work.kept)
    name, _ = destination.put(work.kept, branch)
    beside = ""
    for number, (where, commit) in enumerate(record.work_notes(workstream).aside.items(), 1):
        beside += f" What it left in {where} is on {destination.put(commit, f'{name}-aside-{number}')[0]}."
    if not destination.cache:
        record.record_fetched(workstream, work.kept)
    return f"The work of {workstream} is on {name} in {destination.git.cwd}. It is not verified.{beside}"
