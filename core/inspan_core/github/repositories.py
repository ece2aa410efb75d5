"""Which repositories on GitHub a clone stands for. gh decides, so ssh aliases and forks work as they do by hand."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from inspan_core.git.git import Git
from inspan_core.git.remotes import remote_settings
from inspan_core.github.gh import Gh
from inspan_core.run.source import Source
from inspan_core.urls import without_password

TIP = """query($owner: String!, $name: String!, $ref: String!) {
  repository(owner: $owner, name: $name) { ref(qualifiedName: $ref) { target { oid } } }
}"""


@dataclass(frozen=True)
class GitHubRepository:
    gh: Gh
    id: str
    owner: str
    name: str
    default_branch: str

    def __str__(self) -> str:
        return f"{self.owner}/{self.name}"

    @classmethod
    def for_pull_requests(cls, git: Git, source: Source) -> tuple[Self, Self]:
        """Return the repository that they are opened in, and the one that is pushed to. `git` may be in a cache."""
        only_origin = {"remote.origin.url": without_password(source.origin)}
        remotes = ({} if source.is_url else remote_settings(git) or source.remotes) or only_origin
        base = cls.chosen(git, remotes)
        if remotes == only_origin and not git.env.get("GH_REPO"):
            return base, base
        return base, cls.chosen(git.using(GH_REPO=""), only_origin)

    @classmethod
    def chosen(cls, git: Git, remotes: Mapping[str, str]) -> Self:
        """Return the one that gh works on in a clone with these `remote_settings`."""
        named = [git.env["GH_REPO"]] if git.env.get("GH_REPO") else []  # which this command alone would ignore
        with tempfile.TemporaryDirectory() as folder:
            Git.isolated(Path(folder))("init", "--bare", "--template=")
            clone = git.using(GIT_DIR=folder).configured(remotes)
            found = json.loads(Gh(clone)("repo", "view", "--json=id,name,owner,url,defaultBranchRef", "--", *named))
        gh = Gh(git, urlsplit(found["url"]).hostname or "")
        return cls(gh, found["id"], found["owner"]["login"], found["name"], found["defaultBranchRef"]["name"])

    def tip(self, branch: str) -> str | None:
        found = self.gh.graphql(TIP, owner=self.owner, name=self.name, ref=f"refs/heads/{branch}")["repository"]
        return found["ref"]["target"]["oid"] if found.get("ref") else None
