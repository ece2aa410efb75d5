"""Issues as a job file. Anyone may have written them, so their text is only ever a task."""

import re
from collections.abc import Sequence
from typing import Any

from ruamel.yaml.comments import CommentedSeq

from inspan.views.jobs import as_yaml
from inspan.views.text import counted, one_line, plain
from inspan_core.github.access import may_write
from inspan_core.github.issues import FoundIssue
from inspan_core.github.repositories import GitHubRepository

LINE_ENDS = re.compile("\r\n?|[\x85\u2028\u2029]")
# YAML cannot hold the first of these. The tags at the end are text that an agent reads, and a person cannot see.
UNSEEN = re.compile("[\ud800-\udfff\ufeff\ufffe\uffff\u200b\u2060\U000e0000-\U000e007f]")


def issue_workstreams(issues: Sequence[FoundIssue]) -> list[dict[str, Any]]:
    workstreams = []
    for issue in issues:
        title = one_line(_visible(issue.title)) or f"Issue {issue.number}"
        workstreams.append({"issue": issue.number, "task": f"{title}\n\n{_visible(issue.body)}".rstrip()})
    return workstreams


def author_warnings(repository: GitHubRepository, issues: Sequence[FoundIssue]) -> dict[int, str]:
    """Return, by issue, a sentence on each author who is not known to have write access."""
    access: dict[str, bool | None] = {}
    will_say = True
    warnings = {}
    for issue in issues:
        if issue.author and issue.author not in access:
            access[issue.author] = may_write(repository.gh, str(repository), issue.author) if will_say else None
            will_say = access[issue.author] is not None
        if not issue.author:
            warnings[issue.number] = "Written by an account that has been deleted."
        elif access[issue.author] is None:
            warnings[issue.number] = f"Written by {issue.author}. GitHub does not tell you whether they may write here."
        elif not access[issue.author]:
            warnings[issue.number] = f"Written by {issue.author}, who has no write access."
    return warnings


def issue_job_file(repository: str, fields: dict[str, Any], warnings: dict[int, str]) -> str:
    workstreams = CommentedSeq(dict(workstream) for workstream in fields["workstreams"])
    for index, workstream in enumerate(workstreams):
        if warning := warnings.get(workstream["issue"]):
            workstreams.yaml_set_comment_before_after_key(index, f"{one_line(warning)} Read it first.", indent=2)
    heading = f"# {counted(len(workstreams), 'issue')} of {repository}. Add `verify: COMMAND` to gate the work."
    return f"{heading}\n{as_yaml(fields | {'workstreams': workstreams})}"


def _visible(text: str) -> str:
    return plain(UNSEEN.sub("", LINE_ENDS.sub("\n", text)))
