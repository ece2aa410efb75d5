"""A repository, as a run knows it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from inspan_core.run.record import Record

CACHE = "cache.git"


@dataclass(frozen=True)
class Source(Record):
    """A repository, and how a worker gets its commits: from a URL, or else from Redis."""

    key: str
    location: str
    is_url: bool
    object_format: str = "sha1"
    origin: str = ""
    """Where to push."""
    shallow: str = ""
    """The content of a shallow clone's `shallow` file."""
    author_name: str = "inspan"
    author_email: str = "inspan@localhost"
    checkouts: list[str] = field(default_factory=list)
    """The submitter's own copies of the code, which no agent or gate may use."""
    submodules: dict[str, "Source"] = field(default_factory=dict)
    remotes: dict[str, str] = field(default_factory=dict)
    """The git settings from which gh tells where pull requests go."""
    main_key: str = ""
    """Of a linked worktree: the key of the main one."""

    @property
    def name(self) -> str:
        return self.key.rpartition("-")[0]

    @property
    def author(self) -> str:
        return f"{self.author_name} <{self.author_email}>"

    @property
    def history_key(self) -> str:
        """Under which Redis has its history."""
        return self.main_key or self.key

    @property
    def history_keys(self) -> list[str]:
        """Its own, and those of its submodules."""
        return [self.history_key, *(key for submodule in self.submodules.values() for key in submodule.history_keys)]

    def folder_in(self, home: Path) -> Path:
        """Return where a host has its cache and its workspaces."""
        return home / "repos" / self.key

    @classmethod
    def from_dict(cls, data: dict[str, Any], *, strictly: bool = False) -> Self:
        submodules = {path: cls.from_dict(inner, strictly=strictly) for path, inner in data["submodules"].items()}
        return super().from_dict(data | {"submodules": submodules}, strictly=strictly)
