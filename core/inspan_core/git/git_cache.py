"""Each host keeps one bare repository per source, from which its workspaces borrow their objects."""

import contextlib
import hashlib
import itertools
import logging
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import IO, TypeVar

from filelock import FileLock

from inspan_core.errors import UnfitError
from inspan_core.exhaustion import exhausted_in
from inspan_core.git import bundles, damage
from inspan_core.git.git import Git, GitError
from inspan_core.git.quarantine import is_in_quarantine, quarantine
from inspan_core.ledger.blob_store import BlobStore
from inspan_core.ledger.run_blobs import RunBlobs
from inspan_core.run.source import CACHE, Source
from inspan_core.urls import without_password

T = TypeVar("T")
MOST_KNOWN = 10_000
MOST_TRIES = 8
# Workspaces point into the cache at commits that no ref names, so git must never collect it.
CONFIG = "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n[core]\n\thooksPath = /dev/null\n"
# A power cut can leave an unsynced object empty, and git never writes an object that seems to be there.
CONFIG += "\tfsync = loose-object\n\tfsyncMethod = batch\n"

log = logging.getLogger(__name__)


def source_key(location: str, *distinctions: str) -> str:
    """Return a name for a repository that is fit for a folder and a Redis key."""
    name = re.sub(r"[^\w.-]", "-", re.split("[/:]", location.rstrip("/"))[-1].removesuffix(".git"), flags=re.ASCII)
    digest = hashlib.sha256("\0".join([location, *distinctions]).encode(errors="replace")).hexdigest()
    return f"{name[:40].strip('.-') or 'repo'}-{digest[:12]}"


@lru_cache(256)
def _commits_of(path: Path, generation: int) -> set[str]:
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
        self._required: dict[str, None] = {}
        self._counted_on: Iterable[str] = ()
        self._submodules: dict[str, GitCache] = {}
        self._used_generation: int | None = None
        self._mended = self.path / "mended"
        """Once this is there, a commit may be present without all of its objects."""

    def require(self, *commits: str) -> None:
        """Make sure that these commits are here, with their history."""
        self._required |= dict.fromkeys(commits)
        if not (self.generation and self._known().issuperset(commits)):
            with self._locked():
                if not self.path.exists():
                    self._new().rename(self.path)
                self._restore(*commits)
        self._used_generation = self._used_generation or self.generation

    def count_on(self, objects: Iterable[str]) -> None:
        """Note what has been brought here in this generation, so that `mend` misses it."""
        self._counted_on = objects

    def of_submodule(self, source: Source) -> "GitCache":
        return self._submodules.setdefault(source.key, GitCache(self.home, source, self.run_blobs))

    @property
    def generation(self) -> int:
        """It changes when the cache is made anew, collected or mended, by any process. With no cache it is 0."""
        try:
            return (self.path / "HEAD").stat().st_ctime_ns
        except (FileNotFoundError, NotADirectoryError):
            return 0

    def mending(self, action: Callable[[], T], mend: Callable[[], bool] | None = None) -> T:
        """Do something that is safe to repeat. Where it fails as it would on a damaged cache, mend that and repeat it.

        It is repeated twice even if no damage is found: whatever deletes files may not have reached the cache yet.
        """
        found_nothing = 0
        for tries in itertools.count(1):
            try:
                if tries > 1 and not (mend or self.mend)():
                    found_nothing += 1
                return action()
            except (GitError, OSError, UnfitError) as error:
                if tries == MOST_TRIES or found_nothing == 2 or not self._may_come_of_damage(error):
                    raise
        raise AssertionError("the count has no end")

    def mend(self) -> bool:
        """Take out what is damaged, and bring back what was required. Others may go on using the cache meanwhile.

        Return whether it has been damaged since this object last asked. It reads every object: ask after a failure.
        """
        if not self._required:
            return False
        in_submodules = [cache.mend() for cache in self._submodules.values()]
        with self._locked():
            if self._remove_damage() or not self.git.has_whole(*self._present()):
                log.warning("The cache %s was damaged, and is being mended", self.path)
                self._mended.touch()
                (self.path / "HEAD").touch()
                self._used_generation = -1
            was_damaged, generation = self._is_another_generation, self.generation
            for commit in self._required if was_damaged else ():
                with contextlib.suppress(UnfitError):  # such as a checkpoint that a later one has replaced
                    self._restore(commit)
            self._used_generation = generation
            if was_damaged:
                self._counted_on = ()
        return was_damaged or any(in_submodules)

    def fetch_all(self) -> None:
        """Fetch every branch and tag of a URL, as `git clone` does."""
        with self._locked():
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
        known = _commits_of(self.path, self.generation)
        if len(known) > MOST_KNOWN:
            known.clear()
        return known

    def online(self) -> Git:
        """Git with this user's credentials, to reach a remote."""
        return Git.as_user(self.path).using(GIT_DIR=self.path)

    def lfs_object(self, oid: str, commit: str) -> Path | None:
        """Return the content of a Git LFS file; None if the submitter's repository lacked it too."""
        path = self.path / lfs_path(oid)
        with self._locked():
            damage.remove_bad_lfs_object(path)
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

    @property
    def _is_another_generation(self) -> bool:
        return self._used_generation not in (None, self.generation)

    def _may_come_of_damage(self, error: Exception) -> bool:
        if isinstance(error, UnfitError):  # a fetch has failed, or a commit that was made here is gone
            return self._is_another_generation or damage.is_hinted_at(str(error))
        return not exhausted_in(error)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """What is brought in under this lock is to stay, also in the middle of a checkpoint."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "cache.lock", poll_interval=0.005), quarantine(None):
            yield

    def _restore(self, *commits: str) -> None:
        known = self._known()
        find = self._find_news if known else self._find
        for commit in commits:
            bundles.restore(self.git, commit, find, known)

    def _remove_damage(self) -> bool:
        model = self._new()
        try:
            in_frame = damage.mend_frame(self.path, model)
        finally:
            shutil.rmtree(model)
        in_locks, in_objects = damage.remove_stale_locks(self.path), damage.remove_bad_objects(self.git)
        return any([in_frame, in_locks, in_objects, damage.remove_bad_refs(self.git)])

    def _present(self) -> set[str]:
        """Return the commits that should be whole. A required one that could never be had is no damage."""
        counted_on = () if self._is_another_generation else self._counted_on
        return {*self._known(), *counted_on, *(self._required.keys() - self.git.lacks(self._required))}

    def _new(self) -> Path:
        unfinished = Path(tempfile.mkdtemp(dir=self.folder))
        Git.isolated(unfinished)("init", "--bare", "--template=", f"--object-format={self.source.object_format}")
        with (unfinished / "config").open("a") as config:
            config.write(CONFIG)
        if self.source.shallow:
            (unfinished / "shallow").write_text(self.source.shallow)
        return unfinished

    def _has(self, commit: str) -> bool:
        return self.git.has_whole(commit) if self._mended.exists() else self.git.has(commit)

    def _find_news(self, commit: str) -> IO[bytes] | None:
        """Once this process knows the cache, it lacks nearly all work that it does not know of, so git is not asked."""
        return self.run_blobs.bundle(commit) or self._find(commit)

    def _find(self, commit: str) -> IO[bytes] | None:
        if self._has(commit):
            return None
        if bundle := self.run_blobs.bundle(commit):
            return bundle
        if self.source.is_url:
            self._fetch(f"{commit}:refs/inspan/{commit}", in_full=self._mended.exists() and self.git.has(commit))
        else:  # apart from the run's bundles, which may have the same commits in another order
            bundles.restore(self.git, commit, self._find_base, self._known())
        return None

    def _find_base(self, commit: str) -> IO[bytes] | None:
        if self._has(commit):
            return None
        if bundle := self._repository_blobs.open(commit):
            return bundle
        location = without_password(self.source.location)
        raise UnfitError(
            f"Redis no longer has commit {commit:.10} of {location}. "
            "To send it again, type `inspan retry` there, or start the job anew with --again."
        )

    def _fetch(self, *refspecs: str, in_full: bool = False) -> None:
        # As loose objects, `fetch` would write a commit before its tree.
        fetch = ["-c", "fetch.unpackLimit=1", "fetch", "--quiet", "--no-tags", "--prune", "--update-shallow"]
        if in_full:
            fetch.append("--refetch")
        try:
            self.online()(*fetch, "--", self.source.location, *refspecs)
        except GitError as error:
            if error.exhausted:
                raise
            location = without_password(self.source.location)
            raise UnfitError(f"Cannot fetch {location}: give this machine access to it. {error}") from None


def lfs_path(oid: str) -> Path:
    """Where in a git directory Git LFS keeps a file's content."""
    return Path("lfs", "objects", oid[:2], oid[2:4], oid)
