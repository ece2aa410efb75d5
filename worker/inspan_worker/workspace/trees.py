"""Comparing and editing trees, with no working directory."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from inspan_core.git.git import GITLINK, Git, joined

NO_FILE = "000000"


@dataclass(frozen=True)
class ChangedFile:
    path: str
    mode: str
    blob: str

    @property
    def is_deleted(self) -> bool:
        return self.mode == NO_FILE

    @property
    def is_submodule(self) -> bool:
        return self.mode == GITLINK


class Trees:
    def __init__(self, git: Git, index: Path) -> None:
        self._git = git.using(GIT_INDEX_FILE=index)
        self._changes: dict[tuple[str, str], list[ChangedFile]] = {}

    def changes(self, before: str, after: str) -> list[ChangedFile]:
        """Return each file that differs, as it is in `after`."""
        if before == after:
            return []
        if (before, after) not in self._changes:
            listing = self._git.names("diff-tree", "-r", "-z", before, after)
            rows = zip((header.split() for header in listing[::2]), listing[1::2], strict=True)
            self._changes = {(before, after): [ChangedFile(path, row[1], row[3]) for row, path in rows]}
        return self._changes[before, after]

    def entries(self, tree: str) -> list[ChangedFile]:
        return [ChangedFile(path, mode, blob) for path, mode, blob in self._git.entries(tree)]

    def with_files(self, tree: str, files: Iterable[ChangedFile]) -> str:
        entries = [f"{file.mode} {file.blob}\t{file.path}" for file in files]
        self._git("read-tree", tree)
        self._git("update-index", "-z", "--index-info", stdin=joined(entries))
        return self._git("write-tree")

    def restoring(self, tree: str, paths: Iterable[str], earlier: str) -> str:
        """Return `tree` with these paths as they are in `earlier`."""
        wanted = set(paths)
        if not wanted:
            return tree
        return self.with_files(tree, [file for file in self.changes(tree, earlier) if file.path in wanted])
