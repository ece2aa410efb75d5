"""Delivery: bringing landed work into the user's repository. It only ever moves a branch forward."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from inspan.delivery.signing import sign, signs_commits
from inspan_core.errors import InspanError
from inspan_core.git import bundles
from inspan_core.git.git import Git, GitError
from inspan_core.git.git_cache import GitCache
from inspan_core.git.github import publish
from inspan_core.ledger.stored_run import RunView, StoredRun
from inspan_core.run.branch import Branch
from inspan_core.run.results import BranchResult, RunResult

# Unlike `update-ref`, a fetch refuses to move a branch backwards or sideways, or one that any worktree is on.
ADVANCE = (
    "fetch",
    "--quiet",
    "--show-forced-updates",  # with fetch.showForcedUpdates off, git takes every update for a fast-forward
    "--no-tags",
    "--no-prune",
    "--no-write-fetch-head",
    "--no-auto-gc",
    "--no-recurse-submodules",
)


@dataclass(frozen=True)
class Destination:
    """The user's clone of a lane's repository; or, where this machine has none, inspan's cache of it."""

    git: Git
    record: StoredRun
    cache: GitCache | None = None

    @classmethod
    def of(cls, lane: Branch, record: StoredRun, home: Path) -> Self:
        source = lane.source
        if not source.is_url and (git := Git.as_user(source.location)).has(lane.start):
            return cls(git, record)
        here = Git.as_user(Path.cwd())
        if source.origin and here.maybe("remote", "get-url", "origin") == source.origin and here.has(lane.start):
            return cls(here, record)
        cache = GitCache(home, source, record)
        cache.require(lane.start)
        return cls(cache.online(), record, cache)

    def bring(self, commit: str) -> None:
        if self.cache:
            self.cache.require(commit)
        else:
            bundles.restore(self.git, commit, lambda it: None if self.git.has(it) else self.record.bundle(it), set())

    def put(self, commit: str, branch: str) -> tuple[str, str | None]:
        """Advance a branch to a commit, or else one beside it. Return its name, and why if it is another."""
        why = None
        beside = f"{branch}-{self.record.id}"
        for name in [branch, beside, *(f"{beside}-{number}" for number in range(2, 10))]:
            if not (obstacle := self._advance(f"refs/heads/{name}", commit)):
                return name, why and f"{why}, so the work is on {name}. To take it: git merge {name}"
            why = why or f"{branch} {obstacle}"
        raise InspanError(f"{why}, and neither could a branch beside it.")

    def _advance(self, ref: str, commit: str) -> str | None:
        """Return what keeps the ref from holding the commit, if anything does."""
        try:
            self.git(*ADVANCE, ".", f"{commit}:{ref}")
        except GitError as error:
            if self.git.contains(ref, commit):
                return None
            if "checked out" in str(error):
                return "is checked out"
            has_moved = self.git.has(ref) and not self.git.contains(commit, ref)
            return "has moved" if has_moved else f"could not be written ({error})"
        return None


def deliver(record: StoredRun, home: Path) -> RunResult:
    reading = record.read()
    for index, (lane, head) in enumerate(zip(reading.lanes, reading.heads, strict=True)):
        if head:
            branch = reading.result.branches[index]
            try:
                _deliver_lane(Destination.of(lane, record, home), reading, lane, head, branch)
            except InspanError as error:
                branch.error = f"{lane.branch} was not delivered. {error}"
            record.note_delivery(index + 1, branch, head)
    return record.read().result if any(reading.heads) else reading.result


def _deliver_lane(destination: Destination, reading: RunView, lane: Branch, head: str, branch: BranchResult) -> None:
    git = destination.git
    destination.bring(head)
    if signs_commits(git) and not (branch.pushed and branch.head == head):
        starts = [other.start for other in reading.lanes if other.source.key == lane.source.key]
        ours = {row["commit"] for row in reading.rows.values() if "commit" in row}
        head = sign(git, destination.record, head, list(dict.fromkeys(starts)), ours)
    branch.head, branch.error = head, None
    branch.delivered_as, branch.note = destination.put(head, lane.branch)
    branch.delivered_in = str(git.cwd)
    if reading.push and reading.result.state in ("done", "failed"):
        publish(git, lane.source.origin if destination.cache else "origin", reading, lane, branch)
