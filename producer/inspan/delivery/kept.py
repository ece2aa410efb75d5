"""Looking at a run's work, whether it has landed or not."""

from pathlib import Path

from inspan.delivery.deliver import Destination
from inspan_core.errors import InputError
from inspan_core.git.git_cache import GitCache
from inspan_core.ledger.stored_run import StoredRun


def diff(record: StoredRun, home: Path, workstream: str | None, *, stat: bool) -> bytes:
    reading = record.read(record.require(workstream) or [])
    form = ["--stat"] if stat else ["--patch", "--binary"]
    if workstream is None:
        landed = [(lane, head) for lane, head in zip(reading.lanes, reading.heads, strict=True) if head]
        patches = []
        for lane, head in landed:
            cache = GitCache(home, lane.source, record)
            cache.require(lane.start, head)
            title = f"# {lane.branch} of {lane.source.key.rpartition('-')[0]}\n" if landed[1:] else ""
            patches.append(title.encode() + cache.git.run("diff", *form, lane.start, head).stdout)
        return b"".join(patches)

    row, its_lane = reading.rows[workstream], reading.lane_of(workstream)
    if not its_lane or not ("work" in row or "commit" in row):
        return b""
    cache = GitCache(home, its_lane.source, record)
    if "work" in row:
        cache.require(row["work"])
        return cache.git.run("diff", *form, row["start"], row["work"]).stdout
    cache.require(str(reading.heads[int(row["lane"]) - 1]))
    return cache.git.run("show", "--format=", "--remerge-diff", *form, row["commit"]).stdout


def fetch(record: StoredRun, home: Path, workstream: str, branch: str | None) -> str:
    reading = record.read(record.require(workstream))
    result, lane = reading.result[workstream], reading.lane_of(workstream)
    if not lane or not result.kept_commit:
        why = f"its work has landed on {result.branch}" if result.commit else "it has changed nothing"
        raise InputError(f"There is nothing to fetch for {workstream}: {why}.")
    destination = Destination.of(lane, record, home)
    branch = branch or f"inspan/{record.id}-{workstream}"
    if branch.startswith("-") or destination.git.maybe("check-ref-format", f"refs/heads/{branch}") is None:
        raise InputError(f"{branch!r} is not a valid branch name. Choose another with --branch.")
    destination.bring(result.kept_commit)
    name, _ = destination.put(result.kept_commit, branch)
    if not destination.cache:
        record.note_fetched(workstream, result.kept_commit)
    return f"The work of {workstream} is on {name} in {destination.git.cwd}. It is not verified."
