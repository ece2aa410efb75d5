"""Touching files in a place where an agent has been, without following the links that it made."""

import contextlib
import os
import shutil
import stat
from pathlib import Path

from inspan_core.errors import InspanError

Signature = tuple[int, ...] | None


def signature(path: Path) -> Signature:
    """Return the mode of a file, and what else changes when it does; None if there is no such file."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def remove(path: Path) -> None:
    """Remove whatever is there, read-only directories too (Go's module cache has them)."""
    if not (found := signature(path)):
        return
    if not stat.S_ISDIR(found[0]):
        path.unlink(missing_ok=True)
        return
    with contextlib.suppress(OSError):
        path.rmdir()  # an empty one needs no walk
        return
    try:
        shutil.rmtree(path)
    except FileNotFoundError:  # another is removing it too
        shutil.rmtree(path, ignore_errors=True)
    except PermissionError:
        path.chmod(0o700)
        for folder, names, _ in os.walk(path):
            for inner in (Path(folder, name) for name in names if not Path(folder, name).is_symlink()):
                inner.chmod(0o700)
        shutil.rmtree(path)


def make_folder(path: Path) -> None:
    """Make it if it is missing, or if something else stands in its place."""
    if not path.is_dir():
        remove(path)
        path.mkdir(parents=True, exist_ok=True)


def vacate(root: Path, name: str) -> Path:
    """Return a free path below `root` for a new file."""
    path = root / name
    if not path.parent.resolve().is_relative_to(root.resolve()):
        raise InspanError(f"{name} cannot be written: a symbolic link on its way leads out of the workspace.")
    path.parent.mkdir(parents=True, exist_ok=True)
    remove(path)
    return path


def read_regular(path: Path, most_bytes: int) -> bytes:
    """Return the start of a regular file, and nothing for a link, a pipe or a missing file."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return b""
    try:
        status = os.fstat(descriptor)
        return os.read(descriptor, min(most_bytes, status.st_size)) if stat.S_ISREG(status.st_mode) else b""
    finally:
        os.close(descriptor)
