"""Files as inspan and setup have left them. They are none of the agent's work, for as long as they stay the same."""

import hashlib
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from inspan_worker.files import signature


class PreparedFiles:
    def __init__(self, root: Path, names: Iterable[str] = ()) -> None:
        """A name may be that of a file which setup has removed."""
        self._root = root
        self._files = {name: (signature(root / name), content_of(root / name)) for name in names}

    @property
    def names(self) -> set[str]:
        return set(self._files)

    def written_again(self) -> dict[str, str]:
        """Return the content that each file had, of those that have been written since."""
        files = self._files.items()
        return {name: content for name, (status, content) in files if status != signature(self._root / name)}

    def is_unchanged(self, name: str) -> bool:
        """`git stash` and pre-commit write a file again, so a new time on it says nothing."""
        if name not in self._files:
            return False
        status, content = self._files[name]
        return status == signature(self._root / name) or (bool(content) and content == content_of(self._root / name))


def files_below(folder: Path) -> set[str]:
    """Return them without what git and Python write by themselves."""
    found: set[str] = set()
    for inner, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
        found.update(os.path.relpath(Path(inner, name), folder) for name in names if name != ".git")
    return found


def content_of(path: Path) -> str:
    """Return what git would store of a file or a link, in short; and nothing for anything else."""
    status = signature(path)
    if status and stat.S_ISLNK(status[0]):
        return f"link {os.readlink(path)}"
    if not status or not stat.S_ISREG(status[0]) or not os.access(path, os.R_OK):
        return ""
    with path.open("rb") as file:
        return f"{status[0] & stat.S_IXUSR} {hashlib.file_digest(file, 'sha256').hexdigest()}"
