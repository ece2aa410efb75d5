"""The files of one tree, as far as they are needed to find checks."""

import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

LINK, EXECUTABLE = "120000", "100755"


@dataclass(frozen=True)
class TreeEntry:
    mode: str
    blob: str


@dataclass(frozen=True)
class FileTree:
    entries: Mapping[str, TreeEntry]
    read_blob: Callable[[str], bytes]

    def __contains__(self, path: str) -> bool:
        return path in self.entries

    @cached_property
    def folders(self) -> set[str]:
        found = {""}
        for path in self.entries:
            while (path := posixpath.dirname(path)) not in found:
                found.add(path)
        return found

    def text(self, path: str) -> str:
        """A file that is not there is empty."""
        if path not in self.entries:
            return ""
        content = self.read_blob(self.entries[path].blob)
        return content.decode("utf-8-sig", errors="surrogateescape").replace("\r\n", "\n")

    def version(self, path: str) -> str:
        entry = self.entries.get(path)
        return f"{entry.mode}:{entry.blob}" if entry else "none"

    def can_be_run(self, path: str) -> bool:
        return self.entries[path].mode in (LINK, EXECUTABLE)

    def link_target(self, path: str) -> str | None:
        if path not in self.entries or self.entries[path].mode != LINK:
            return None
        return inside(posixpath.dirname(path), self.text(path))


def inside(folder: str, name: str) -> str:
    """Return the path from the root of the tree, which is itself empty."""
    path = posixpath.normpath(posixpath.join(folder, name))
    return "" if path == "." else path
