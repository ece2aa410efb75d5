"""The folders of a host that can be made again, and removing one safely beside whatever else goes on there."""

import contextlib
import logging
import os
import stat
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from inspan_core.git.git import GitError
from inspan_worker.files import remove
from inspan_worker.in_use import SOCKETS, TEMPORARY_PREFIX, if_unused
from inspan_worker.workspace.pool import DISCARDED, discard, workspaces_in
from inspan_worker.workspace.recent_work import RECENT

SpareKind = Literal["leftover", "workspace", "packages", "cache"]
"""What a killed process has left; a workspace; the sandbox's package caches; a repository's whole folder."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Spare:
    kind: SpareKind
    path: Path
    used_at: float

    @contextlib.contextmanager
    def if_idle(self) -> Iterator[bool]:
        """Yield whether nobody uses it. If so, nobody begins to meanwhile."""
        with contextlib.ExitStack() as locks:
            is_idle = True
            if self.kind == "workspace":
                try:
                    locks.enter_context(FileLock(self.path.with_suffix(".lock"), blocking=False))
                except Timeout:
                    is_idle = False
            yield is_idle and locks.enter_context(if_unused(self.path))

    def remove(self) -> None:
        """Call this while it is idle."""
        if self.kind == "leftover":
            remove(self.path)
        else:
            discard(self.path)


def spares(home: Path) -> Iterator[Spare]:
    """Yield them in the order in which they are best done without: of each kind, first the longest unused."""
    folders = repository_folders(home)
    leftovers = [*home.glob("scratch/*"), *home.glob(f"repos/*/{RECENT}/*")]
    for parent in (home / "repos", home / "caches", *folders):
        leftovers += parent.glob(DISCARDED)
    for parent in {SOCKETS, Path(tempfile.gettempdir())}:
        leftovers += parent.glob(f"{TEMPORARY_PREFIX}*")
    of_each_kind = [
        _found("leftover", leftovers),
        _found("workspace", [workspace for folder in folders for workspace in workspaces_in(folder)]),
        _found("packages", [path for path in home.glob("caches/*") if not path.match(DISCARDED)]),
        _found("cache", folders),  # now, since removing a workspace changes the time of its repository's folder
    ]
    for found in of_each_kind:
        yield from found


def repository_folders(home: Path) -> list[Path]:
    return sorted(path for path in home.glob("repos/*") if not path.match(DISCARDED))


@contextlib.contextmanager
def going_on_after(path: Path) -> Iterator[None]:
    """One folder that cannot be cleared up is no reason to leave the others."""
    try:
        yield
    except FileNotFoundError:  # another has removed it
        pass
    except (OSError, GitError) as error:
        log.warning("Cannot clear up %s: %s", path, error)


def _found(kind: SpareKind, paths: Iterable[Path]) -> list[Spare]:
    """Only real folders count, and in /tmp only this user's."""
    found = []
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            status = path.lstat()
            is_anothers = path.name.startswith(TEMPORARY_PREFIX) and status.st_uid != os.getuid()
            if stat.S_ISDIR(status.st_mode) and not is_anothers:
                found.append(Spare(kind, path, status.st_mtime))
    return sorted(found, key=lambda spare: spare.used_at)
