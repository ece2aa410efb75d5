"""One instruction file, and the work that it applies to."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Scope:
    """With neither a folder nor globs, it is all of the agent's work."""

    folder: Path | None = None
    globs: tuple[str, ...] = ()
    """Relative to the folder, if there is one."""

    def __str__(self) -> str:
        words = []
        if self.folder:
            words.append(f" in {self.folder}/")
        if self.globs:
            words.append(f" that match {', '.join(self.globs)}")
        return f"files{''.join(words)}" if words else "all of your work"


EVERYWHERE = Scope()


@dataclass(frozen=True)
class InstructionFile:
    path: Path
    scope: Scope = EVERYWHERE
    is_users: bool = False
    """Whether it is the user's own. Only such a file may be, or import, one outside the repository."""
    depth: int = 0
    """How many imports lead to it."""
    imported_by: Path | None = None
    text: str | None = None
    """None if it was not read."""
    goes_on: bool = False
    """Whether `text` is only its start."""

    @property
    def size(self) -> int:
        return len((self.text or "").encode())
