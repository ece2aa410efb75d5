"""Looking at a run's work, whether it has landed or not."""

import os
from pathlib import Path

from inspan_core.errors import InspanError
from inspan_core.git.git_cache import GitCache
from inspan_core.ledger.run_view import WorkView
from inspan_core.ledger.stored_run import StoredRun


def diff(record: StoredRun, home: Path, workstream: str | None, *, stat: bool) -> bytes:
    form = ["--stat"] if stat else ["--patch", "--binary"]
    if workstream is None:
        return _diff_of_branches(record, home, form)
    workstream = record.resolve(workstream)
    while work := record.read([workstream]).work.get(workstream):
        try:
            return _diff_of_work(record, home, workstream, work, form)
        except InspanError:
            if record.read([workstream]).work[workstream].kept == work.kept:  # or else a checkpoint has replaced it
                raise
    return b""


def _diff_of_work(record: StoredRun, home: Path, workstream: str, work: WorkView, form: list[str]) -> bytes:
    cache = GitCache(home, work.branch.branch.source, record.blobs)
    if work.kept and work.start:
        parts = [_output(cache, [work.kept], "diff", *form, work.start, work.kept)]
        for name, commit in record.work_notes(workstream).aside.items():
            parts += [os.fsencode(f"# Left in {name}\n"), _output(cache, [], "diff", *form, f"{commit}^", commit)]
        return b"".join(parts)
    if work.commits and work.branch.head:
        heads = [work.branch.head, *work.branch.branch.superseded]
        return _output(cache, heads, "show", "--format=", "--remerge-diff", *form, *work.commits)
    return b""


def _diff_of_branches(record: StoredRun, home: Path, form: list[str]) -> bytes:
    landed = [(view.branch, view.result.start, view.head) for view in record.read([]).branches if view.head]
    parts = []
    for branch, start, head in landed:
        cache = GitCache(home, branch.source, record.blobs)
        if len(landed) > 1:
            parts.append(f"# {branch.name} of {branch.source.name}\n".encode())
        parts.append(_output(cache, [head, start], "diff", *form, start, head))
    return b"".join(parts)


def _output(cache: GitCache, commits: list[str], *args: str) -> bytes:
    def run() -> bytes:
        cache.require(*commits)
        return cache.git.run(*args).stdout

    return cache.mending(run)
