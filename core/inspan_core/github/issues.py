"""Searching a repository's issues."""

import re
from dataclasses import dataclass

from inspan_core.errors import InputError, InspanError
from inspan_core.github.repositories import GitHubRepository

MOST_RESULTS = 1000  # GitHub gives no more for one search
SEARCH_TYPES = 'query { __type(name: "SearchType") { enumValues { name } } }'
COUNT = "query($search: String!, $type: SearchType!) { search(query: $search, type: $type, first: 1) { issueCount } }"
SEARCH = """query($search: String!, $type: SearchType!, $after: String) {
  search(query: $search, type: $type, first: 100, after: $after) {
    nodes { ... on Issue { number title body author { login } repository { id } } }
    pageInfo { hasNextPage endCursor }
  }
}"""
NAMES_A_STATE = re.compile(r"(?<![\w:])(state:|is:(open|closed)\b|closed:|reason:)", re.IGNORECASE)


@dataclass(frozen=True)
class FoundIssue:
    number: int
    title: str
    body: str
    author: str | None
    """None where the account has been deleted."""


def search_issues(repository: GitHubRepository, query: str) -> list[FoundIssue]:
    """As with `gh issue list --search`, they are open unless the query names a state. The oldest is first."""
    gh = repository.gh
    types = {value["name"] for value in gh.graphql(SEARCH_TYPES)["__type"]["enumValues"]}
    kind = "ISSUE_ADVANCED" if "ISSUE_ADVANCED" in types else "ISSUE"  # the first knows AND, OR and brackets
    terms = [f"repo:{repository}", "is:issue"]
    if not NAMES_A_STATE.search(query):
        terms.append("is:open")
    if "sort:" not in query:
        terms.append("sort:created-asc")
    terms.append(f"( {query} )" if re.search(r"\bOR\b", query) else query)
    search = " ".join(terms).strip()

    count = gh.graphql(COUNT, search=search, type=kind)["search"]["issueCount"]
    if count > MOST_RESULTS:
        raise InputError(
            f"{count:,} issues match, and GitHub's search gives at most {MOST_RESULTS:,}. "
            "Narrow the query, as with `label:` or `created:`."
        )
    found = {}
    for node in gh.nodes(SEARCH, "search", search=search, type=kind):  # that of a pull request is empty
        if node["repository"]["id"] != repository.id:
            raise InputError(f"The query reaches beyond {repository}. Take `repo:`, `org:` and `user:` out of it.")
        author = node["author"]["login"] if node["author"] else None
        found[node["number"]] = FoundIssue(node["number"], node["title"], node["body"], author)
    if not found:
        raise InspanError(f"No issue matches. GitHub was asked for: {search}")
    return list(found.values())
