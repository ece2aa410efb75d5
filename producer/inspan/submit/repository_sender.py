"""Sending what Redis lacks of one local repository."""

import hashlib
import io
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from inspan.submit.prerequisites import MOST_DEPTH, SMALL_BYTES, prerequisites
from inspan_core.errors import InputError
from inspan_core.git import bundles
from inspan_core.git.git import Git
from inspan_core.git.git_cache import lfs_path
from inspan_core.ledger.repository_store import RepositoryBlob, RepositoryStore

MAX_BASE_BYTES = 1024 * 1024 * 1024


class RepositorySender:
    def __init__(self, store: RepositoryStore, git: Git, location: str) -> None:
        self._store = store
        self._git = git
        self._location = location
        self._needed: dict[str, None] = {}

    def send_lost(self) -> None:
        """Send again what Redis has lost, which also mends the bundles that build on it."""
        for commit in self._store.lost_commits:
            if self._git.has(commit):
                self._send_history(commit)
                self._store.look_again()

    def send_base(self, commit: str) -> None:
        """Send a commit that is to be checked out: its history, and its Git LFS files."""
        files = _lfs_files(self._git, commit)
        lacking = {oid: path for oid, path in files.items() if oid not in self._store.whole}
        lacking_bytes = sum(map(os.path.getsize, lacking.values()))
        self._check_size(lacking_bytes)
        self.send_commit(commit, lacking_bytes)
        for oid, path in lacking.items():
            with path.open("rb") as file:
                self._store.keep(RepositoryBlob(oid), file)
        if files:  # one empty blob needs them all, so that a run has one name to hold
            name = "lfs-" + hashlib.sha256(" ".join(sorted(files)).encode()).hexdigest()
            self._needed[name] = None
            if name not in self._store.whole:
                self._store.keep(RepositoryBlob(name), io.BytesIO(), sorted(files))

    def send_commit(self, commit: str, other_bytes: int = 0) -> None:
        """`other_bytes` go with it, and count towards the limit."""
        self._needed[commit] = None
        if commit not in self._store.whole:
            self._send_history(commit, other_bytes)

    def send_tags(self, name: str, tags: Collection[str], commits: Sequence[str]) -> None:
        """`commits` have been sent, and reach what the tags point to."""
        self._needed[name] = None
        if name not in self._store.whole:
            with bundles.write(self._git, tags, commits) as bundle:
                self._check_size(os.fstat(bundle.fileno()).st_size)
                self._store.keep(RepositoryBlob(name), bundle, commits)

    def hold_for(self, run: str) -> None:
        self._store.hold(run, self._needed)

    def _send_history(self, commit: str, other_bytes: int = 0) -> None:
        stored = self._those_here([blob.name for blob in self._store.whole.values() if blob.is_commit])
        needs = prerequisites(self._git, commit, stored)
        if self._depth(needs) >= MOST_DEPTH:
            needs = prerequisites(self._git, commit, [name for name in stored if not self._depth([name])])
        # In a partial clone, `rev-list` would fetch each missing file by itself. The bundle fetches them all at once.
        options = ["--disk-usage", "--objects", "--missing=allow-promisor"]
        self._check_size(int(self._git("rev-list", *options, commit, "--not", *needs)) + other_bytes)
        with bundles.write(self._git, [commit], needs) as bundle:
            size = os.fstat(bundle.fileno()).st_size
            self._check_size(size + other_bytes)
            depth = self._depth(needs) + 1 if size < SMALL_BYTES else 0
            self._store.keep(RepositoryBlob(commit, is_commit=True, depth=depth), bundle, needs)

    def _depth(self, commits: Sequence[str]) -> int:
        return max((self._store.whole[commit].depth for commit in commits), default=0)

    def _those_here(self, commits: Sequence[str]) -> list[str]:
        """Git may have collected one since it was sent."""
        lacking = self._git.using(GIT_NO_LAZY_FETCH="1").lacks(commits) if commits else set()
        return [commit for commit in commits if commit not in lacking]

    def _check_size(self, size: int) -> None:
        if size > MAX_BASE_BYTES:
            raise InputError(
                f"{self._location} holds {size >> 20} MB, and the limit is {MAX_BASE_BYTES >> 20} MB. "
                f"Give `repo` as a URL that the workers can fetch (on this machine: file://{self._location}), "
                "or submit from a shallow clone."
            )


def _lfs_files(git: Git, commit: str) -> dict[str, Path]:
    git_dir = Path(git("rev-parse", "--path-format=absolute", "--git-common-dir"))
    if not (git_dir / "lfs" / "objects").exists():
        return {}
    options = ["-hIE", "--no-color", "--no-line-number", "--no-column"]
    lines = (git.maybe("grep", *options, "^oid sha256:[0-9a-f]{64}$", commit) or "").splitlines()
    paths = {line[-64:]: git_dir / lfs_path(line[-64:]) for line in lines}
    return {oid: path for oid, path in paths.items() if path.exists()}
