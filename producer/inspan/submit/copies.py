"""The files of `workspace.copy`: read at submit, and again when a run goes on."""

import os
from pathlib import Path

from inspan.submit.repository import Repository
from inspan_core.globs import Globs
from inspan_core.job.job import Job
from inspan_core.ledger.run_view import RunView

MAX_COPY_BYTES = 32 * 1024 * 1024


def find_copies(job: Job, repository: Repository) -> dict[str, Path]:
    """Return the files by their names in the workspace. A tracked file is not among them: it comes with the code."""
    if not job.workspace.copy_:
        return {}
    root, tracked = Path.cwd(), set()
    if not repository.source.is_url:
        root = Path(repository.source.location)
        tracked = set((repository.git.maybe("ls-files", "-z") or "").split("\0"))
    copies: dict[str, Path] = {}
    for index, pattern in enumerate(job.workspace.copy_):
        place = ("workspace", "copy", index)
        if any("**" in part and part != "**" for part in pattern.split("/")):
            job.refuse(place, f"in {pattern!r}, ** must be a whole part of the path, as in **/*.env.")
        found = {name: root / name for name in Globs([pattern]).files_in(root) if name not in tracked}
        if not found:
            job.refuse(place, f"{root} has no untracked {pattern} to copy. Create it, or leave it out.")
        copies |= found
        if sum(map(os.path.getsize, copies.values())) > MAX_COPY_BYTES:
            job.refuse(place, f"the files to copy exceed {MAX_COPY_BYTES >> 20} MB. Have `workspace.setup` fetch them.")
    return copies


def copies_now(view: RunView) -> dict[str, bytes]:
    """A wrong `.env` is a usual reason to run again."""
    files = {}
    sources = {branch.branch.source.key: branch.branch.source for branch in view.branches}
    for source in sources.values():
        if source.is_url:
            continue
        for name in view.settings.copies.get(source.key, ()):
            path = Path(source.location, name)
            if path.is_file() and path.stat().st_size <= MAX_COPY_BYTES:
                files[f"{source.key}/{name}"] = path.read_bytes()
    return files
