"""Telling the folders that a process uses from those that may go. The system lets go for a process that dies."""

import contextlib
import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from inspan_worker.files import remove

SOCKETS = Path("/tmp")
"""A socket's path may be about 100 bytes long, which one in the home can exceed."""
TEMPORARY_PREFIX = "inspan-guard-"


@contextmanager
def using(folder: Path, mode: int = 0o777) -> Iterator[Path]:
    """Make the folder if need be, and keep it from being removed. Its time then says when it was last used."""
    descriptor = None
    while descriptor is None:
        with contextlib.suppress(FileExistsError):
            folder.mkdir(mode, parents=True)
        if folder.is_symlink():
            folder.resolve(strict=True)  # or one that leads nowhere would be tried for ever
        descriptor = _lock(folder, fcntl.LOCK_SH)
    try:
        yield folder
    finally:
        with contextlib.suppress(OSError):
            os.utime(descriptor)
        _unlock(descriptor)


@contextmanager
def using_if_possible(folders: Iterable[Path]) -> Iterator[None]:
    """Where one cannot be made, whoever does need it will say why."""
    with contextlib.ExitStack() as cleanup:
        for folder in folders:
            with contextlib.suppress(OSError):
                cleanup.enter_context(using(folder))
        yield


@contextmanager
def temporary(folder: Path) -> Iterator[Path]:
    """Use a folder, and then remove it. Expiry does that for a process that was killed."""
    with using(folder, 0o700):
        try:
            yield folder
        finally:
            with contextlib.suppress(OSError):
                remove(folder)


@contextmanager
def if_unused(folder: Path) -> Iterator[bool]:
    """Yield whether the folder is there and nobody uses it. If so, whoever wants to has to wait meanwhile."""
    descriptor = _lock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    try:
        yield descriptor is not None
    finally:
        if descriptor is not None:
            _unlock(descriptor)


def _lock(folder: Path, how: int) -> int | None:
    """Return None if it is taken, or has gone: perhaps while this waited for it."""
    with contextlib.ExitStack() as cleanup, contextlib.suppress(FileNotFoundError, BlockingIOError):
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        cleanup.callback(os.close, descriptor)
        fcntl.flock(descriptor, how)
        if os.path.samestat(os.fstat(descriptor), folder.stat()):
            cleanup.pop_all()
            return descriptor
    return None


def _unlock(descriptor: int) -> None:
    fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing alone would leave it to a fork of another thread
    os.close(descriptor)
