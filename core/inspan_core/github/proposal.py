"""The pull request of one pushed branch of a run."""

import json

from inspan_core.errors import InspanError
from inspan_core.git.git import Git
from inspan_core.github.description import Description
from inspan_core.github.gh import GitHubError, GitHubLimitError
from inspan_core.github.own_part import TitleAndBody, head_described, rewritten
from inspan_core.github.pull_requests import FoundPullRequest, PullRequests
from inspan_core.github.repositories import GitHubRepository
from inspan_core.github.stack import BranchStack
from inspan_core.ledger.run_view import BranchView, RunView
from inspan_core.ledger.stored_run import StoredRun

SUBJECTS = "--format=%(trailers:key=Inspan-Workstream,valueonly,separator=%x2C) %s"


class Proposal:
    def __init__(self, git: Git, record: StoredRun, run: RunView, branch: BranchView) -> None:
        self._git = git
        self._record = record
        self._run = run
        self._branch = branch
        self._name = _pushed_name(branch)
        self._head = branch.result.head or ""
        self._stack = BranchStack(run)
        self._pulls = PullRequests(*GitHubRepository.for_pull_requests(git, branch.branch.source))

    def bring_up_to_date(self) -> tuple[str, str | None]:
        """Return its URL, and what else the user should know."""
        found = self._pulls.of_branch(self._name)
        if ended := self._ended(found, self._branch):
            return ended.url, f"Its pull request was {ended.state.lower()}."
        pull = _open_one(found)
        base = self._base_branch()
        if pull and pull.base not in map(_pushed_name, self._stack.below(self._branch)):
            base = pull.base  # which a person may have chosen
            support, others = self._needs(may_stack=False)
        else:
            support, others = self._needs(may_stack=not self._pulls.are_from_fork)  # a base cannot be in a fork
        if support and not support.result.pushed:
            raise InspanError(f"It is stacked on {support.branch.name}, which was not pushed.")
        if support:
            base = _pushed_name(support)

        text = rewritten(pull.text if pull else TitleAndBody(), self._description(support, others), self._head)
        if not pull:
            return self._open(base, text), None
        self._pulls.edit(pull, base, text)
        return pull.url, None

    def _open(self, base: str, text: TitleAndBody) -> str:
        try:
            return self._pulls.open(self._name, base, text, is_draft=self._run.pr == "draft")
        except GitHubError as error:
            # Another command may have been quicker, or only GitHub's reply was lost.
            if not isinstance(error, GitHubLimitError) and (pull := _open_one(self._pulls.of_branch(self._name))):
                return pull.url
            raise

    def _ended(self, found: list[FoundPullRequest], branch: BranchView) -> FoundPullRequest | None:
        """Return the merged or closed one that had all of a branch's work, unless another is open."""
        if _open_one(found):
            return None
        for pull in found:
            if branch.result.head in (pull.head_commit, head_described(pull.text.body, self._record.id)):
                return pull
        return None

    def _is_merged(self, other: BranchView) -> bool:
        ended = self._ended(self._pulls.of_branch(_pushed_name(other)), other)
        return ended is not None and ended.state == "MERGED"

    def _needs(self, *, may_stack: bool) -> tuple[BranchView | None, list[BranchView]]:
        """Return the branch to stack on, and the other unmerged ones whose work will show."""
        support, others = None, []
        for other in self._stack.below(self._branch):
            if (support and self._stack.holds(support, other)) or self._is_merged(other):
                continue
            if may_stack and not support and self._stack.can_stack(self._branch, other):
                support = other
            else:
                others.append(other)
        return support, others

    def _base_branch(self) -> str:
        base = self._branch.branch.base_branch
        is_itself = base == self._name and not self._pulls.are_from_fork
        return base if base and not is_itself else self._pulls.base.default_branch

    def _description(self, support: BranchView | None, others: list[BranchView]) -> Description:
        work, everything = self._run.work, self._run.result.workstreams
        results = [result for result in everything if result.id in work and work[result.id].branch is self._branch]
        summaries = {
            result.id: self._record.work_notes(result.id).summary or result.answer or ""
            for result in results
            if result.commit
        }
        return Description(
            run=self._record.id,
            workstreams=results,
            subjects=self._subjects(),
            summaries=summaries,
            goal=self._goal(),
            base_moved=self._branch.result.base_moved,
            stacked_on=_pushed_name(support) if support else "",
            also_holds=[_pushed_name(other) for other in others],
        )

    def _subjects(self) -> dict[str, str]:
        """The log has the newest first, so that of each workstream's first commit stays."""
        options = ["-z", "--first-parent", "--no-show-signature", "--encoding=UTF-8", SUBJECTS]
        lines = self._git.names("log", *options, f"{self._branch.branch.start}..{self._head}", "--")
        return {workstream: subject for workstream, _, subject in (line.partition(" ") for line in lines)}

    def _goal(self) -> str:
        """A goal is the task of its run's first workstream, the planner."""
        first = self._run.result.workstreams[0]
        spec = json.loads(self._record.ledger.field(self._record.key("ws", first.id), "spec") or "{}")
        return first.title if spec.get("kind") == "plan" and len(self._run.branches) == 1 else ""


def _pushed_name(branch: BranchView) -> str:
    return branch.result.pushed_as or branch.result.branch


def _open_one(found: list[FoundPullRequest]) -> FoundPullRequest | None:
    return next((pull for pull in found if pull.state == "OPEN"), None)
