"""Where an agent works, and so where its instructions come from."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from inspan_worker.files import read_regular


@dataclass(frozen=True)
class Machine:
    """What the machine that runs an agent has to do with its instructions."""

    is_users: bool = False
    """Whether the agent runs for this machine's user, whose own instructions then apply."""
    checkout: Path | None = None
    """That user's copy of the repository, where the agent works in another."""
    ceiling: Path | None = None
    """A folder above all workspaces. A repository around it, such as one of dotfiles, is not the agent's."""


@dataclass(frozen=True)
class Project:
    root: Path
    """The repository's root; outside a repository, the folder that the agent was given."""
    cwd: Path
    checkout: Path | None = None

    @classmethod
    def around(cls, folder: Path, machine: Machine, cwd: str = ".") -> Self:
        """`cwd` leads from `folder` to where the agent works."""
        working = (folder / cwd).resolve()
        folder = Path(os.path.commonpath([folder.resolve(), working]))
        ceiling = machine.ceiling.resolve() if machine.ceiling else None
        root = folder
        for above in (folder, *folder.parents):
            if above == ceiling:
                break
            if os.path.exists(above / ".git"):
                root = above
                break
        return cls(root, working, machine.checkout.resolve() if machine.checkout else None)

    @property
    def folders(self) -> list[Path]:
        """The folders from the root down to the agent's, relative to the root."""
        inner = self.cwd.relative_to(self.root)
        return [*reversed(inner.parents), inner]

    def is_beside(self, folder: Path) -> bool:
        """Say whether a folder, relative to the root, is neither above the agent's nor within it."""
        path = self.root / folder
        return not (path.is_relative_to(self.cwd) or self.cwd.is_relative_to(path))

    def holds(self, path: Path) -> bool:
        """False where `..` or a link leads out. The worker reads with its own rights, outside the sandbox."""
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def read(self, path: Path, most_bytes: int) -> str:
        """Return the start of a file, or nothing if it is not the project's."""
        return read_text(path, most_bytes) if self.holds(path) else ""


def read_text(path: Path, most_bytes: int) -> str:
    content = read_regular(Path(os.path.realpath(path)), most_bytes)
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
