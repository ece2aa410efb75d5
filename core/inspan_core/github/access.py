"""Who may write to a repository. An `author_association` such as MEMBER does not prove that."""

from urllib.parse import quote

from inspan_core.github.gh import Gh, GitHubError, GitHubLimitError


def may_write(gh: Gh, repository: str, login: str) -> bool | None:
    """`repository` is OWNER/NAME. Return None where GitHub will not say, as to a user who has no write access."""
    try:
        access = gh.rest("GET", f"repos/{repository}/collaborators/{quote(login, safe='')}/permission")
    except GitHubError as error:
        if isinstance(error, GitHubLimitError) or error.status not in (403, 404):
            raise
        return None if error.status == 403 else False
    return access["permission"] in ("admin", "maintain", "write")
