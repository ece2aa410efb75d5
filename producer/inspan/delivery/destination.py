"""The repository that work is delivered to. A branch there is only ever moved forward."""

from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from inspan_core.errors import InspanError
from inspan_core.git import bundles
from inspan_core.git.git import Git, GitError
from inspan_core.git.git_cache import GitCache
from inspan_core.ledger.run_blobs import RunBlobs
from inspan_core.run.branch import Branch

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
    """The user's clone of a branch's repository; or, where this machine has none, inspan's cache of it."""

    git: Git
    blobs: RunBlobs
    cache: GitCache | None = None

    @classmethod
    def of(cls, branch: Branch, blobs: RunBlobs, home: Path) -> Self:
        if clone := cls.in_clone(branch, blobs):
            return clone
        cache = GitCache(home, branch.source, blobs)
        cache.mending(lambda: cache.require(branch.start))
        return cls(cache.online(), blobs, cache)

    @classmethod
    def in_clone(cls, branch: Branch, blobs: RunBlobs) -> Self | None:
        source = branch.source
        if not source.is_url and (git := Git.as_user(source.location)).has(branch.start):
            return cls(git, blobs)
        here = Git.as_user(Path.cwd())
        if source.origin and here.maybe("remote", "get-url", "origin") == source.origin and here.has(branch.start):
            return cls(here, blobs)
        return None

    def bring(self, commit: str) -> None:
        if cache := self.cache:
            cache.mending(lambda: cache.require(commit))
        else:
            bundles.restore(self.git, commit, self._bundle_if_missing, set())

    def put(self, commit: str, branch: str) -> tuple[str, str | None]:
        """Advance a branch to a commit, or else one beside it. Return its name, and why if it is another."""
        obstacle = self._advance(branch, commit)
        if obstacle and self.cache and self.cache.mend():
            obstacle = self._advance(branch, commit)
        if not obstacle:
            return branch, None
        beside = f"{branch}-{self.blobs.run}"
        for name in [beside, *(f"{beside}-{number}" for number in range(2, 10))]:
            if not self._advance(name, commit):
                return name, f"{branch} {obstacle}, so the work is on {name}. To take it: git merge {name}"
        raise InspanError(f"{branch} {obstacle}, and neither could a branch beside it.")

    def _bundle_if_missing(self, commit: str) -> IO[bytes] | None:
        return None if self.git.has(commit) else self.blobs.bundle(commit)

    def _advance(self, branch: str, commit: str) -> str | None:
        """Return what keeps the branch from having the commit, if anything does."""
        ref = f"refs/heads/{branch}"
        try:
            self.git(*ADVANCE, ".", f"{commit}:{ref}")
        except GitError as error:
            if self.git.contains(ref, commit):
                return None
            if "checked out" in error.stderr:
                return "is checked out"
            has_moved = self.git.has(ref) and not self.git.contains(commit, ref)
            return "has moved" if has_moved else f"could not be written ({error})"
        return None
