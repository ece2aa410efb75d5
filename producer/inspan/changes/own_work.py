"""Putting a branch of the user's own through the merge queue, as a workstream's work."""

from inspan.changes.change import Change
from inspan.changes.changed_branch import ChangedBranch
from inspan.changes.chores import commit_message
from inspan.changes.dropping import call_off_drop
from inspan.changes.syncing import base_tip, take_base
from inspan_core.errors import InputError, suggest
from inspan_core.ledger.outline import OutlinedWorkstream
from inspan_core.ledger.run_view import commits_of
from inspan_core.run.work import Work, WorkNotes
from inspan_worker.attempt.commit_message import after_turn

MOST_MESSAGES = 100


def land(change: Change, workstream: OutlinedWorkstream, ref: str) -> None:
    branch = _branch_of(change, workstream)
    tip = _tip(branch, ref)
    name = branch.branch.name
    shared = branch.git.maybe("merge-base", tip, branch.top, *branch.branch.superseded)
    if not shared:
        raise InputError(
            f"{ref} shares no history with {name}. Start from: inspan fetch {change.record.id} {workstream.id}"
        )
    if branch.holds(tip):
        _require_own_commits(change, branch, tip, ref)
        work = branch.work(branch.top, [branch.top], "")
    else:
        _require_not_reverted(change, branch, workstream, tip, ref)
        work = _squashed(change, branch, workstream, tip, next(iter(branch.unsigned_in(tip)), shared))
        if work.tree == branch.git("rev-parse", f"{work.start}^{{tree}}") and not workstream.spec.merges:
            raise InputError(f"{ref} changes nothing that {name} lacks.")
    change.remember(_memo(workstream), f"{tip} {len(commits_of(workstream.row))}")
    call_off_drop(change, workstream)
    change.amendment.expect("ws", workstream.id, "token", None)
    change.amendment.put(workstream.id, work)
    change.notices.append(f"{ref} goes to the merge queue of {name}, as the work of {workstream.id}.")


def _branch_of(change: Change, workstream: OutlinedWorkstream) -> ChangedBranch:
    name, run = workstream.id, change.record.id
    if not workstream.branch or not workstream.spec.may_land or (workstream.chore and workstream.state == "done"):
        raise InputError(f"{name} has no work that lands on a branch. Name another workstream.")
    if workstream.state == "running":
        raise InputError(
            f"The agent of {name} is at work. Stop it first, which keeps its work: inspan cancel {run} {name}"
        )
    for need in (change.outline.workstreams[need] for need in workstream.needs):
        if need.state in ("failed", "skipped", "cancelled") and not need.has_landed:
            raise InputError(f"{name} needs {need.id}, which is not done. Retry, land or drop that first.")
    return change.branches[workstream.branch]


def _tip(branch: ChangedBranch, ref: str) -> str:
    git = branch.copy.git
    for name in (ref, f"origin/{ref}"):
        if tip := git.maybe("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"):
            return tip
    raise InputError(f"{git.cwd} has no branch {ref!r}. {suggest(ref, list(branch.copy.tips) or ['(it has none)'])}")


def _require_own_commits(change: Change, branch: ChangedBranch, tip: str, ref: str) -> None:
    """The user may have done the work on the run's branch itself. Then all that is left is to gate it."""
    twins = change.record.signed()
    landed = {commit for other in change.outline.on_branch(branch.number) for commit in other.commits}
    is_inspans = tip in landed or tip in twins.values()
    if is_inspans or branch.git.contains(branch.branch.base or branch.branch.start, tip):
        raise InputError(f"{ref} has no commit of yours that {branch.branch.name} lacks. Commit your work there first.")


def _require_not_reverted(
    change: Change, branch: ChangedBranch, workstream: OutlinedWorkstream, tip: str, ref: str
) -> None:
    """A merge would leave out what a drop has reverted, and so land only a part of the user's branch."""
    if not workstream.is_dropped or workstream.has_landed:
        return
    twins, name = change.record.signed(), workstream.id
    reverts = [chore for chore in change.outline.on_branch(branch.number) if chore.chore == "revert"]
    reverting = [commit for chore in reverts if chore.subjects == [name] for commit in chore.commits]

    def holds_last(commits: list[str]) -> bool:
        return any(branch.git.contains(tip, twins.get(commit, commit)) for commit in commits[-1:])

    if reverting and holds_last(commits_of(workstream.row)[:1]) and not holds_last(reverting):
        raise InputError(
            f"{ref} builds on the work of {name}, which was dropped. First: inspan retry {change.record.id} {name}"
        )


def _memo(workstream: OutlinedWorkstream) -> str:
    """It has the tip that was last given as its work, and how many commits it had made before."""
    return f"land:{workstream.id}"


def _landed_before(change: Change, branch: ChangedBranch, workstream: OutlinedWorkstream, tip: str) -> str | None:
    """Return the user's commit that has landed already, squashed, if this tip goes on from it."""
    earlier, _, count = change.memos.get(_memo(workstream), "").partition(" ")
    if earlier and workstream.has_landed and len(commits_of(workstream.row)) > int(count):
        return earlier if branch.git.has(earlier) and branch.git.contains(tip, earlier) else None
    return None


def _squashed(change: Change, branch: ChangedBranch, workstream: OutlinedWorkstream, tip: str, shared: str) -> Work:
    """Newer commits of the base are not the workstream's, so they are merged by themselves."""
    git, spec, parents = branch.git, workstream.spec, [shared]
    if spec.merges and not git.contains(tip, spec.merges):
        raise InputError(f"{workstream.id} is a merge of {spec.merges:.10}, which that branch does not hold.")
    base = spec.merges or git.maybe("merge-base", tip, base_tip(branch) or shared)
    if base and not git.contains(branch.top, base):
        parents = git("merge-base", "--independent", shared, base).split()
        if not spec.merges:
            take_base(change, branch, base)
    revisions = [tip, *(f"^{parent}" for parent in parents), f"^{branch.branch.start}"]
    files = tip
    if before := _landed_before(change, branch, workstream, tip):
        revisions.append(f"^{before}")
        with_it = branch.copy.make(f"{branch.top}^{{tree}}", [branch.top, before], "It has landed\n")
        merged = git.maybe("merge-tree", "--write-tree", "--no-messages", with_it, tip)
        if merged and parents == [shared]:
            files, parents = merged, [branch.top]
    messages = git.names("log", "-z", "--reverse", "--no-merges", f"-{MOST_MESSAGES}", "--format=%B", *revisions, "--")
    earlier = change.record.work_notes(workstream.id)
    notes = after_turn(earlier.after_landing() if workstream.has_landed else WorkNotes(), messages, "")
    return branch.work(files, parents, commit_message(change, branch, spec, notes), notes=notes)
