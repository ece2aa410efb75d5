"""Finding, opening and editing pull requests."""

from dataclasses import dataclass
from typing import Any, Literal

from inspan_core.github.own_part import TitleAndBody
from inspan_core.github.repositories import GitHubRepository

OF_BRANCH = """query($owner: String!, $name: String!, $head: String!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequests(headRefName: $head, first: 100, after: $after, orderBy: {field: CREATED_AT, direction: DESC}) {
      nodes { id url state title body baseRefName headRefOid headRepository { id } }
      pageInfo { hasNextPage endCursor }
    }
  }
}"""
CREATE = "mutation($input: CreatePullRequestInput!) { createPullRequest(input: $input) { pullRequest { url } } }"
UPDATE = "mutation($input: UpdatePullRequestInput!) { updatePullRequest(input: $input) { pullRequest { url } } }"


@dataclass(frozen=True)
class FoundPullRequest:
    id: str
    url: str
    state: Literal["OPEN", "CLOSED", "MERGED"]
    text: TitleAndBody
    base: str
    head_commit: str


@dataclass(frozen=True)
class PullRequests:
    """Those in `base` whose branches are in `head`, which is the same repository or a fork of it."""

    base: GitHubRepository
    head: GitHubRepository

    @property
    def are_from_fork(self) -> bool:
        return self.base.id != self.head.id

    def of_branch(self, branch: str) -> list[FoundPullRequest]:
        """The newest is first. Other forks may have a branch of the same name."""
        asked = {"owner": self.base.owner, "name": self.base.name, "head": branch}
        found = []
        for node in self.base.gh.nodes(OF_BRANCH, "repository.pullRequests", **asked):
            if node["headRepository"] and node["headRepository"]["id"] == self.head.id:
                text = TitleAndBody(node["title"], node["body"])
                found.append(
                    FoundPullRequest(
                        node["id"], node["url"], node["state"], text, node["baseRefName"], node["headRefOid"]
                    )
                )
        return found

    def open(self, branch: str, base_branch: str, text: TitleAndBody, *, is_draft: bool) -> str:
        given: dict[str, Any] = {"repositoryId": self.base.id, "baseRefName": base_branch, "headRefName": branch}
        given |= {"title": text.title, "body": text.body, "draft": is_draft}
        if self.are_from_fork:
            given["headRefName"] = f"{self.head.owner}:{branch}"
            if self.head.owner == self.base.owner:  # so that the name does not tell the two apart
                given["headRepositoryId"] = self.head.id
        return str(self.base.gh.graphql(CREATE, input=given)["createPullRequest"]["pullRequest"]["url"])

    def edit(self, pull: FoundPullRequest, base_branch: str, text: TitleAndBody) -> None:
        """Send only what differs, if anything does."""
        old = {"title": pull.text.title, "body": pull.text.body, "baseRefName": pull.base}
        new = {"title": text.title, "body": text.body, "baseRefName": base_branch}
        if changes := {name: value for name, value in new.items() if value != old[name]}:
            self.base.gh.graphql(UPDATE, input={"pullRequestId": pull.id, **changes})
