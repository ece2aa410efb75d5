"""A `verify` command with the folder that it starts in. One command in two folders is two gates."""

import shlex
from dataclasses import dataclass
from typing import Self

SEPARATOR = "\0"
"""No command and no folder holds one."""


@dataclass(frozen=True)
class Gate:
    command: str
    dir: str = ""
    """From the repository's root, which is the empty one."""

    @property
    def label(self) -> str:
        """For a sentence."""
        return f"`{self.command}` in {self.dir}" if self.dir else f"`{self.command}`"

    @property
    def from_root(self) -> str:
        """What a person would type at the repository's root."""
        return f"cd {shlex.quote(self.dir)} && {self.command}" if self.dir else self.command

    def to_stored(self) -> str:
        return f"{self.dir}{SEPARATOR}{self.command}" if self.dir else self.command

    @classmethod
    def from_stored(cls, text: str) -> Self:
        folder, _, command = text.rpartition(SEPARATOR)
        return cls(command, folder)
