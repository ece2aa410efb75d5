"""Pushing a branch, and keeping its pull request up to date."""

from inspan_core.errors import InspanError, UnfitError
from inspan_core.git.base_branch import base_moved, fetch_base
from inspan_core.git.git import Git, GitError
from inspan_core.github.proposal import Proposal
from inspan_core.ledger.run_view import BranchView, RunView
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.run.results import BranchResult

# The user's config could have a push take their tags along, or push submodules in place of the branch.
PUSH = ("push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", "--")


def publish(git: Git, remote: str, record: StoredRun, run: RunView, branch: BranchView) -> None:
    """Write into the branch's result how it went. The branches below it in a BranchStack have to be pushed first."""
    result = branch.result
    push(git, remote, result)
    if result.pushed and branch.branch.base_branch:
        fetch_base(git, branch.branch.base_branch, "origin", remote)
        result.base_moved = base_moved(git, branch.branch, result)
    if not (result.pushed and run.pr):
        return
    try:
        result.pull_request, remark = Proposal(git, record, run, branch).bring_up_to_date()
    except InspanError as error:
        if not (isinstance(error, UnfitError) and _was_published(record, branch)):
            lack = "its pull request is not up to date" if result.pull_request else "has no pull request"
            result.error = f"{result.pushed_as} was pushed, but {lack}. {error}"
            return
        remark = f"Its pull request was not looked at. {error}"  # a worker has opened it, with a login of its own
    if remark and remark not in (result.note or ""):
        result.note = f"{result.note} {remark}" if result.note else remark


def _was_published(record: StoredRun, branch: BranchView) -> bool:
    stored = record.read([]).branches[branch.number - 1].result
    return bool(stored.pushed and stored.pull_request and not stored.error)


def push(git: Git, remote: str, result: BranchResult) -> None:
    """Never by force. A branch keeps the name that its pull request knows, wherever it is delivered later."""
    if not (result.pushed_as and (result.pushed or result.pull_request)):
        result.pushed_as = result.delivered_as or result.branch
    result.error = None
    if result.pushed:
        return
    ref = f"refs/heads/{result.pushed_as}"
    try:
        git(*PUSH, remote, f"{result.head}:{ref}")
    except GitError as error:
        # The worker of a dependant's branch may have pushed the same at this moment.
        if f"{result.head}\t{ref}" not in (git.maybe("ls-remote", "--", remote, ref) or "").split("\n"):
            result.error = f"{result.pushed_as} was not pushed. {error}"
            result.pushed_as = result.pushed_as if result.pull_request else None
            return
    result.pushed = True
