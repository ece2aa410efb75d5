"""The files in a folder."""

import os
import subprocess
from collections.abc import Iterator

NOT_SOURCE = (".git", ".venv", "node_modules", "__pycache__")
"""What stands in for the ignore rules outside git."""
GIT_FILES = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]


def source_files(folder: str) -> Iterator[str]:
    """Yield the files that are not ignored. In a folder that is ignored itself, that is all of them."""
    names = _known_to_git(folder)
    if not names:
        yield from all_files(folder, NOT_SOURCE)
    for name in names:
        path = os.path.normpath(os.path.join(folder, name))
        if os.path.isfile(path):
            yield path
        elif os.path.isdir(path) and not os.path.islink(path):  # a submodule, or another repository
            yield from source_files(path)


def all_files(folder: str, skipped: tuple[str, ...] = (".git",)) -> Iterator[str]:
    for inner, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in skipped)
        paths = (os.path.normpath(os.path.join(inner, name)) for name in sorted(names))
        yield from filter(os.path.isfile, paths)


def _known_to_git(folder: str) -> list[str]:
    try:
        listed = subprocess.run(GIT_FILES, cwd=folder, capture_output=True).stdout
    except OSError:
        return []
    # A submodule that is not checked out lists itself.
    return sorted(set(os.fsdecode(listed).split("\0")) - {"", "./"})
