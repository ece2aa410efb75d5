"""Where a command is typed: in a repository with all of its worktrees, or in a folder outside any."""

import socket
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

from inspan_core.git.git import Git
from inspan_core.git.git_cache import source_key
from inspan_core.ledger.listing import ListedRun
from inspan_core.run.source import Source
from inspan_core.urls import address


@dataclass(frozen=True)
class Here:
    git: Git
    worktrees: list[str]
    """The main one first. Outside a repository there is none."""
    host: str | None
    """None where only this machine has runs, so that a new name for it loses none."""

    @classmethod
    def look(cls, *, is_shared: bool = True) -> Self:
        """On a shared fleet, the same path on another host is another place."""
        git = Git.as_user(Path.cwd())
        return cls(git, git.worktrees(), socket.gethostname() if is_shared else None)

    @property
    def is_repository(self) -> bool:
        return bool(self.worktrees)

    @property
    def root(self) -> str:
        return self.worktrees[0] if self.worktrees else str(self.git.cwd)

    def is_worked_on_by(self, run: ListedRun) -> bool:
        return self.is_repository and any(map(self._is, run.sources))

    def has_submitted(self, run: ListedRun) -> bool:
        return run.submitted_in == self.root and self.host in (None, run.submitted_on)

    def _is(self, source: Source) -> bool:
        if source.is_url:
            return address(source.location) in self._addresses
        if self.host and source.key != source_key(source.location, self.host, source.shallow):
            return False
        return source.location in self.worktrees or source.checkouts[:1] == [self.root]  # its worktree may be gone

    @cached_property
    def _addresses(self) -> set[str]:
        """Its own, and that of what it is a clone of: as that is written, and as `insteadOf` rewrites it."""
        remotes = (self.git.maybe("remote") or "").split()
        cloned = remotes[0] if len(remotes) == 1 else "origin"
        urls = [self.git.maybe("config", f"remote.{cloned}.url"), self.git.maybe("remote", "get-url", "--", cloned)]
        return {address(url) for url in [*self.worktrees, *urls] if url}


def place_of_submit() -> dict[str, str]:
    """Return what a run keeps of the place that it is submitted from."""
    return {"submitted_in": _root_around(Path.cwd()), "submitted_on": socket.gethostname()}


@lru_cache(8)
def _root_around(folder: Path) -> str:
    """To ask git would double the time of a small submit."""
    git = Git.as_user(folder)
    return Here(git, git.worktrees(), None).root
