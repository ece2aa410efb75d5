"""The files that a reset puts into a workspace. All else there is a `keep` path, or has been made since."""

import os
from collections.abc import Iterator, Set
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from inspan_worker.workspace.prepared_files import files_below


@dataclass(frozen=True)
class GivenFiles:
    root: Path
    tracked: Set[str]
    copies: Set[str]
    submodules: dict[str, str]
    """The commit of each."""

    def has_room_for(self, name: str) -> bool:
        """Whether a path is in one of their folders, and is none of them."""
        return os.path.dirname(name) in self._folders and name not in self._taken

    def others(self) -> Iterator[str]:
        """Yield the topmost paths that are not among them. Python writes `__pycache__` again by itself."""
        for folder in self._folders:
            names = (os.path.join(folder, name) for name in os.listdir(self.root / folder) if name != "__pycache__")
            yield from filter(self.has_room_for, names)

    def in_repositories(self) -> set[str]:
        """Return the files that are now in the submodules and in `.git`."""
        return {f"{top}/{name}" for top in (".git", *self.submodules) for name in files_below(self.root / top)}

    @cached_property
    def _folders(self) -> set[str]:
        folders = {""}
        for name in (*self.tracked, *self.copies, *self.submodules):
            while (name := os.path.dirname(name)) not in folders:
                folders.add(name)
        return folders

    @cached_property
    def _taken(self) -> set[str]:
        return {".git", *self.tracked, *self.copies, *self.submodules, *self._folders}
