"""A run's pull request, as GitHub has it now."""

import re
from dataclasses import dataclass
from typing import Literal, Self

from inspan_core.errors import InspanError
from inspan_core.git.git import Git
from inspan_core.github.gh import Gh

URL = re.compile(r"https?://(?P<host>[^/]+)/(?P<owner>[\w.-]+)/(?P<name>[\w.-]+)/pull/(?P<number>\d+)")


@dataclass(frozen=True)
class LivePullRequest:
    gh: Gh
    url: str
    owner: str
    name: str
    number: int
    state: Literal["open", "merged", "closed"]
    head: str

    @classmethod
    def read(cls, git: Git, url: str) -> Self:
        found = URL.match(url)
        if not found:
            raise InspanError(f"{url} is not the address of a pull request on GitHub.")
        gh, owner, name, number = Gh(git, found["host"]), found["owner"], found["name"], int(found["number"])
        data = gh.rest("GET", f"repos/{owner}/{name}/pulls/{number}")
        state = data["state"]
        if data.get("merged") or data.get("merged_at"):
            state = "merged"
        return cls(gh, url, owner, name, number, state, data["head"]["sha"])

    @property
    def repository(self) -> str:
        return f"{self.owner}/{self.name}"
