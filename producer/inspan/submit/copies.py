"""The files of `workspace.copy`: read at submit, and again when a run goes on."""

import os
from pathlib import Path

from inspan.submit.repository import Repository
from inspan_core.job.job import Job
from inspan_core.ledger.stored_run import StoredRun

MAX_COPY_BYTES = 32 * 1024 * 1024


def find_copies(job: Job, repository: Repository) -> dict[str, Path]:
    """Return the files by their names in the workspace. A tracked file is not among them: it comes with the code."""
    root = Path.cwd() if repository.source.is_url else Path(repository.source.location)
    has_index = job.workspace.copy_ and not repository.source.is_url
    tracked = set((repository.git.maybe("ls-files", "-z") or "").split("\0")) if has_index else set()
    copies: dict[str, Path] = {}
    for index, pattern in enumerate(job.workspace.copy_):
        place = ("workspace", "copy", index)
        if any("**" in part and part != "**" for part in pattern.split("/")):
            job.refuse(place, f"in {pattern!r}, ** must be a whole part of the path, as in **/*.env.")
        tops = [root / pattern] if (root / pattern).exists() else root.glob(pattern)
        paths = (path for top in tops for path in ([top] if top.is_file() else top.rglob("*")) if path.is_file())
        found = {name: path for path in paths if (name := str(path.relative_to(root))) not in tracked}
        copies |= found
        if not found:
            job.refuse(place, f"{root} has no untracked {pattern} to copy. Create it, or leave it out.")
        if sum(map(os.path.getsize, copies.values())) > MAX_COPY_BYTES:
            job.refuse(place, f"the files to copy exceed {MAX_COPY_BYTES >> 20} MB. Have `workspace.setup` fetch them.")
    return copies


def refresh_copies(record: StoredRun) -> None:
    """A wrong `.env` is a usual reason to run again."""
    reading = record.read([])
    for source in {lane.source.key: lane.source for lane in reading.lanes if not lane.source.is_url}.values():
        for name in reading.terms.copies.get(source.key, ()):
            if (path := Path(source.location, name)).is_file() and path.stat().st_size <= MAX_COPY_BYTES:
                record.ledger.redis.hset(record.key("files"), f"{source.key}/{name}", path.read_bytes())
