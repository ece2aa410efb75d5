"""A repository, as a run knows it."""

from dataclasses import dataclass, field
from typing import Any, Self

from inspan_core.run.record import Record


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

    @property
    def name(self) -> str:
        return self.key.rpartition("-")[0]

    @property
    def author(self) -> str:
        return f"{self.author_name} <{self.author_email}>"

    @classmethod
    def from_dict(cls, data: dict[str, Any], *, strictly: bool = False) -> Self:
        submodules = {path: cls.from_dict(inner, strictly=strictly) for path, inner in data["submodules"].items()}
        return super().from_dict(data | {"submodules": submodules}, strictly=strictly)
