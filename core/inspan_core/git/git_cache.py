"""Each host keeps one bare repository per source, from which its workspaces borrow their objects."""

import hashlib
import re
import shutil
import tempfile
from functools import lru_cache
from pathlib import Path
from typing import IO

from filelock import FileLock

from inspan_core.errors import UnfitError
from inspan_core.git import bundles
from inspan_core.git.git import Git, GitError
from inspan_core.git.quarantine import is_in_quarantine
from inspan_core.ledger.blob_store import BlobStore
from inspan_core.ledger.run_blobs import RunBlobs
from inspan_core.run.source import CACHE, Source
from inspan_core.urls import without_password

MOST_KNOWN = 10_000
# Workspaces point into the cache at commits that no ref names, so git must never collect it.
CONFIG = "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n[core]\n\thooksPath = /dev/null\n"
# A power cut can leave an unsynced object empty, and git never writes an object that seems to be there.
CONFIG += "\tfsync = loose-object\n\tfsyncMethod = batch\n"


def source_key(location: str, *distinctions: str) -> str:
    """Return a name for a repository that is fit for a folder and a Redis key."""
    name = re.sub(r"[^\w.-]", "-", re.split("[/:]", location.rstrip("/"))[-1].removesuffix(".git"), flags=re.ASCII)
    digest = hashlib.sha256("\0".join([location, *distinctions]).encode(errors="replace")).hexdigest()
    return f"{name[:40].strip('.-') or 'repo'}-{digest[:12]}"


@lru_cache(256)
def _commits_of(path: Path, created_ns: int) -> set[str]:
    return set()


class GitCache:
    def __init__(self, home: Path, source: Source, run_blobs: RunBlobs) -> None:
        self.home = home
        self.source = source
        self.run_blobs = run_blobs
        self.folder = source.folder_in(home)
        self.path = self.folder / CACHE
        self.git = Git.isolated(self.path)
        self._repository_blobs = BlobStore.of_repository(run_blobs.ledger, source.history_key)

    def require(self, *commits: str) -> None:
        """Make sure that these commits are here, with their history."""
        if self.path.exists() and self._known().issuperset(commits):
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "cache.lock", poll_interval=0.005):
            if not self.path.exists():
                self._create()
            known = self._known()
            find = self._find_news if known else self._find
            for commit in commits:
                bundles.restore(self.git, commit, find, known)

    def fetch_all(self) -> None:
        """Fetch every branch and tag of a URL, as `git clone` does."""
        with FileLock(self.folder / "cache.lock", poll_interval=0.005):
            self._fetch("+refs/heads/*:refs/fetched/heads/*", "+refs/tags/*:refs/fetched/tags/*")

    @property
    def ignores_case(self) -> bool:
        """Whether its disk does, as a Mac's does by default."""
        return (self.path / "head").exists()

    def remember(self, commit: str) -> None:
        """Remember a commit that this process has made here."""
        if not is_in_quarantine():
            self._known().add(commit)

    def _known(self) -> set[str]:
        """Return the commits that this process knows to be here. A cache that was collected or made anew has none."""
        known = _commits_of(self.path, (self.path / "HEAD").stat().st_ctime_ns)
        if len(known) > MOST_KNOWN:
            known.clear()
        return known

    def online(self) -> Git:
        """Git with this user's credentials, to reach a remote."""
        return Git.as_user(self.path).using(GIT_DIR=self.path)

    def lfs_object(self, oid: str, commit: str) -> Path | None:
        """Return the content of a Git LFS file; None if the submitter's repository lacked it too."""
        path = self.path / lfs_path(oid)
        with FileLock(self.folder / "cache.lock"):
            if not path.exists() and self.source.is_url:
                try:
                    self.online()("-c", f"remote.origin.url={self.source.location}", "lfs", "fetch", "origin", commit)
                except GitError as error:
                    raise UnfitError(f"The repository's Git LFS files need git-lfs on the worker. {error}") from None
            elif not path.exists() and (blob := self._repository_blobs.open(oid)):
                path.parent.mkdir(parents=True, exist_ok=True)
                with blob, path.with_suffix(".part").open("wb") as part:
                    shutil.copyfileobj(blob, part)
                path.with_suffix(".part").rename(path)
        if not path.exists():
            return None
        path.touch()  # so that it stays when the cache is collected
        return path

    def _create(self) -> None:
        unfinished = Path(tempfile.mkdtemp(dir=self.folder))
        Git.isolated(unfinished)("init", "--bare", "--template=", f"--object-format={self.source.object_format}")
        with (unfinished / "config").open("a") as config:
            config.write(CONFIG)
        if self.source.shallow:
            (unfinished / "shallow").write_text(self.source.shallow)
        unfinished.rename(self.path)

    def _find_news(self, commit: str) -> IO[bytes] | None:
        """Once this process knows the cache, it lacks nearly all work that it does not know of, so git is not asked."""
        return self.run_blobs.bundle(commit) or self._find(commit)

    def _find(self, commit: str) -> IO[bytes] | None:
        if self.git.has(commit):
            return None
        if bundle := self.run_blobs.bundle(commit):
            return bundle
        if self.source.is_url:
            self._fetch(f"{commit}:refs/inspan/{commit}")
        else:  # apart from the run's bundles, which may have the same commits in another order
            bundles.restore(self.git, commit, self._find_base, self._known())
        return None

    def _find_base(self, commit: str) -> IO[bytes] | None:
        if self.git.has(commit):
            return None
        if bundle := self._repository_blobs.open(commit):
            return bundle
        location = without_password(self.source.location)
        raise UnfitError(
            f"Redis no longer has commit {commit:.10} of {location}. "
            "To send it again, type `inspan retry` there, or start the job anew with --again."
        )

    def _fetch(self, *refspecs: str) -> None:
        # As loose objects, `fetch` would write a commit before its tree.
        fetch = ["-c", "fetch.unpackLimit=1", "fetch", "--quiet", "--no-tags", "--prune", "--update-shallow", "--"]
        try:
            self.online()(*fetch, self.source.location, *refspecs)
        except GitError as error:
            location = without_password(self.source.location)
            raise UnfitError(f"Cannot fetch {location}: give this machine access to it. {error}") from None


def lfs_path(oid: str) -> Path:
    """Where in a git directory Git LFS keeps a file's content."""
    return Path("lfs", "objects", oid[:2], oid[2:4], oid)
