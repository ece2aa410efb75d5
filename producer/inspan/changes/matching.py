"""Which of a run's branches those of an edited job are, and whether the run can go on with them at all."""

from dataclasses import replace

from inspan.changes.change import Change
from inspan.changes.changed_branch import ChangedBranch
from inspan.submit.planned_branch import PlannedBranch
from inspan.submit.submission import Submission


class StartsAnew(Exception):
    """Its text says why."""


def match_branches(change: Change, submission: Submission) -> list[tuple[PlannedBranch, ChangedBranch | None]]:
    """A branch with a new name is an old one if it has that one's workstreams, and the old name has gone."""
    run = change.record.id
    unmatched = {(branch.branch.source.key, branch.branch.name): branch for branch in change.branches.values()}
    by_name = [
        unmatched.pop((planned.repository.source.key, planned.name_in(run)), None) for planned in submission.branches
    ]
    left = {branch.number: branch for branch in unmatched.values()}
    matched = []
    for planned, branch in zip(submission.branches, by_name, strict=True):
        if not branch:
            known = (change.outline.workstreams.get(spec.id) for spec in planned.specs)
            numbers = [workstream.branch for workstream in known if workstream and workstream.branch in left]
            if numbers and numbers[0] and left[numbers[0]].branch.source.key == planned.repository.source.key:
                branch = left.pop(numbers[0])
        matched.append((_on_its_own_base(change, planned, branch) if branch else planned, branch))
    return matched


def require_unmerged(change: Change, matched: list[tuple[PlannedBranch, ChangedBranch | None]]) -> None:
    """Raise StartsAnew if the base holds the run's work, or is another line of work than the one that it landed on."""
    landed = [(planned, branch) for planned, branch in matched if branch and branch.head]
    moved = [
        (planned, branch) for planned, branch in landed if planned.base != (branch.branch.base or branch.branch.start)
    ]
    for planned, branch in moved:
        branch.copy.fetch(planned.base)
    has_ended = change.outline.view.result.state != "running"
    if (
        has_ended
        and moved
        and len(moved) == len(landed)
        and all(branch.is_in(planned.base) for planned, branch in moved)
    ):
        raise StartsAnew("the base holds its work")
    for planned, branch in moved:
        old = branch.branch
        is_other_branch = planned.base_branch != old.base_branch and planned.base_branch and old.base_branch
        if is_other_branch and not branch.git.contains(planned.base, old.base or old.start):
            raise StartsAnew(f"its work is built on {old.base_branch}, which {planned.base_branch} does not hold")


def _on_its_own_base(change: Change, planned: PlannedBranch, branch: ChangedBranch) -> PlannedBranch:
    """A user who has checked out the run's branch, or another of the same base, does not mean that as the base."""
    old = branch.branch
    if planned.base_branch == old.base_branch:
        return planned
    own_base = planned.repository.tip(old.base_branch)
    if planned.base_branch not in (old.name, f"{old.name}-{change.record.id}"):
        is_named = planned.specs[0].base not in ("", "HEAD") or planned.repository.source.is_url
        if is_named or not own_base or not _has_grown_from(planned, branch):
            return planned
        notice = f"It stays on its base, {old.base_branch}. To build on what is checked out, name that as `base`."
        if notice not in change.notices:
            change.notices.append(notice)
    return replace(planned, base=own_base or old.base or old.start, base_branch=old.base_branch)


def _has_grown_from(planned: PlannedBranch, branch: ChangedBranch) -> bool:
    bases = filter(None, [branch.branch.base, branch.branch.start])
    return any(planned.repository.git.contains(planned.base, base) for base in bases)
