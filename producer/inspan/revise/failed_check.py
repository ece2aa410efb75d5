"""The checks that have failed on the head of a pull request: check runs, and commit statuses."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from inspan.revise.file_lines import FileLines
from inspan.revise.job_log import excerpt_of
from inspan.revise.live_pull_request import LivePullRequest
from inspan_core.github.gh import GitHubError, GitHubLimitError

FAILED_RUN = ("failure", "timed_out")
"""One that was cancelled, or that waits for a person, says nothing about the code."""
FAILED_STATUS = ("failure", "error")
MOST_ANNOTATIONS_READ = 300
MOST_ANNOTATIONS = 20


@dataclass(frozen=True)
class FailedCheck:
    name: str
    summary: str
    run_id: int | None = None
    """Of a check run. A job of GitHub Actions has the same id."""
    app: str | None = None
    annotations: list[tuple[FileLines, str]] = field(default_factory=list)
    log: str = ""


def read_failed_checks(pull: LivePullRequest, say: Callable[[str], None]) -> list[FailedCheck]:
    """Both listings have only the latest result of each check."""
    failed = []
    for run in _listing(pull, "check-runs", "check_runs", say):
        if run.get("conclusion") in FAILED_RUN:
            output, app = run.get("output") or {}, run.get("app") or {}
            ran_out = "It ran out of time." if run["conclusion"] == "timed_out" else ""
            summary = _lines([ran_out, output.get("title"), output.get("summary"), output.get("text")])
            failed.append(FailedCheck(run["name"], summary, run["id"], app.get("slug")))
    for status in _listing(pull, "status", "statuses", say):
        if status["state"] in FAILED_STATUS:
            failed.append(FailedCheck(status["context"], _lines([status.get("description"), status.get("target_url")])))
    return failed


def with_details(pull: LivePullRequest, check: FailedCheck, say: Callable[[str], None]) -> FailedCheck:
    """Add its annotations and its log, as far as GitHub gives them."""
    if check.run_id is None:
        return check
    try:
        listing = pull.gh.pages(f"repos/{pull.repository}/check-runs/{check.run_id}/annotations")
        check = replace(check, annotations=_failures(list(islice(listing, MOST_ANNOTATIONS_READ))))
    except GitHubError as error:
        _go_on_without(f"the annotations of {check.name}", error, say)
    try:
        if check.app in ("github-actions", None):
            log = pull.gh.download(f"repos/{pull.repository}/actions/jobs/{check.run_id}/logs")
            check = replace(check, log=excerpt_of(log))
    except GitHubError as error:
        _go_on_without(f"the log of {check.name}", error, say)
    return check


def _listing(pull: LivePullRequest, name: str, key: str, say: Callable[[str], None]) -> list[Any]:
    """A token may lack the permission for one kind of check."""
    try:
        return list(pull.gh.pages(f"repos/{pull.repository}/commits/{pull.head}/{name}", key))
    except GitHubError as error:
        if error.status not in (403, 404):
            raise
        _go_on_without(f"the {key.replace('_', ' ')} of {pull.url}", error, say)
        return []


def _failures(annotations: list[dict[str, Any]]) -> list[tuple[FileLines, str]]:
    """Warnings are not what failed the check."""
    found = []
    for annotation in annotations:
        if annotation.get("annotation_level") not in ("warning", "notice"):
            first_line = annotation["start_line"]
            place = FileLines(annotation["path"], first_line, annotation.get("end_line") or first_line)
            found.append((place, _lines([annotation.get("title"), annotation.get("message")])))
    return found[:MOST_ANNOTATIONS]


def _go_on_without(what: str, error: GitHubError, say: Callable[[str], None]) -> None:
    if isinstance(error, GitHubLimitError):
        raise error
    say(f"Going on without {what}. {error}")


def _lines(texts: Iterable[str | None]) -> str:
    return "\n".join(filter(None, texts))
