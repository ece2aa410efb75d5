"""The review threads of a pull request. Only GitHub's GraphQL API tells which are resolved."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from inspan.revise.file_lines import FileLines
from inspan.revise.live_pull_request import LivePullRequest

COMMENTS = """
    pageInfo { hasNextPage endCursor }
    nodes { id body state isMinimized viewerDidAuthor diffHunk author { __typename login } originalCommit { oid } }
"""
THREADS = """
query ReviewThreads($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { id isResolved path diffSide line originalLine originalStartLine comments(first: 100) { COMMENTS } }
      }
    }
  }
}""".replace("COMMENTS", COMMENTS)
MORE_COMMENTS = """
query ThreadComments($id: ID!, $after: String) {
  node(id: $id) { ... on PullRequestReviewThread { comments(first: 100, after: $after) { COMMENTS } } }
}""".replace("COMMENTS", COMMENTS)
REPLY = """
mutation Reply($threadId: ID!, $body: String!) {
  addPullRequestReviewThreadReply(input: {pullRequestReviewThreadId: $threadId, body: $body}) { comment { id } }
}"""
# Only as the last line: a reply that quotes an answer is no answer.
MARKER = re.compile(r"^<!-- inspan answers (.*) -->\s*\Z", re.MULTILINE)


@dataclass(frozen=True)
class ReviewComment:
    id: str
    author: str
    is_by_person: bool
    is_by_user: bool
    """Whether gh's own login wrote it."""
    text: str
    is_shown: bool = True
    """Not if it is hidden, or part of a review that the user has yet to submit."""

    @property
    def answers(self) -> list[str]:
        """The comments that it claims to answer for inspan."""
        marker = MARKER.search(self.text)
        return marker[1].split() if marker else []


@dataclass(frozen=True)
class ReviewThread:
    id: str
    is_resolved: bool
    commit: str
    """The one that it was begun on, in which `place` is counted."""
    place: FileLines
    hunk: str
    comments: list[ReviewComment]


def read_threads(pull: LivePullRequest) -> list[ReviewThread]:
    variables = {"owner": pull.owner, "name": pull.name, "number": pull.number}
    threads = []
    for node in pull.gh.nodes(THREADS, "repository.pullRequest.reviewThreads", **variables):
        comments, page = list(filter(None, node["comments"]["nodes"])), node["comments"].get("pageInfo", {})
        if page.get("hasNextPage"):
            comments += pull.gh.nodes(MORE_COMMENTS, "node.comments", id=node["id"], after=page["endCursor"])
        if comments:
            threads.append(_thread(node, comments, pull.head))
    return threads


def reply(pull: LivePullRequest, thread: str, text: str, answers: Iterable[str]) -> None:
    """It is posted with the user's login, so only a marker tells it from the user's own comments."""
    pull.gh.graphql(REPLY, threadId=thread, body=f"{text}\n\n<!-- inspan answers {' '.join(answers)} -->")


def _thread(node: dict[str, Any], comments: list[dict[str, Any]], head: str) -> ReviewThread:
    commit = (comments[0].get("originalCommit") or {}).get("oid") or head
    hunk = comments[0].get("diffHunk") or ""
    last_line = node.get("originalLine") or node.get("line")
    removed_text = None
    if node.get("diffSide") == "LEFT":
        removed_text = hunk.rpartition("\n")[2][1:]  # a hunk ends with the line that is commented
    place = FileLines(node["path"], node.get("originalStartLine") or last_line, last_line, removed_text)
    return ReviewThread(node["id"], node["isResolved"], commit, place, hunk, list(map(_comment, comments)))


def _comment(node: dict[str, Any]) -> ReviewComment:
    author = node["author"] or {"login": "ghost", "__typename": "Deleted"}
    return ReviewComment(
        id=node["id"],
        author=author["login"],
        is_by_person=author.get("__typename", "User") == "User",
        is_by_user=bool(node.get("viewerDidAuthor")),
        text=node["body"],
        is_shown=node.get("state") != "PENDING" and not node.get("isMinimized"),
    )
