"""Having a workstream go on from another of its candidates."""

from inspan.changes.change import Change
from inspan.changes.changed_branch import ChangedBranch
from inspan.changes.dropping import call_off_drop
from inspan.changes.wording import text
from inspan.delivery.fetch import fetch
from inspan_core.errors import InputError
from inspan_core.git import bundles
from inspan_core.git.commits import Commits
from inspan_core.ledger.outline import OutlinedWorkstream
from inspan_core.ledger.run_view import commits_of
from inspan_core.run.candidates import candidate_id
from inspan_core.run.results import ENDED, CandidateResult
from inspan_core.run.work import Work
from inspan_worker.merging.reverting import without
from inspan_worker.prompts import some


def choose(change: Change, workstream: OutlinedWorkstream, number: int) -> None:
    name = workstream.id
    candidate = _choosable(change, workstream, number)
    if candidate.chosen and workstream.state == "done" and "by_hand" not in workstream.row:
        change.notices.append(f"Candidate {number} of {name} is the one that has landed.")
        return
    assert workstream.branch and candidate.kept_commit
    branch = change.branches[workstream.branch]
    call_off_drop(change, workstream)
    for field in ("token", "commit", "winner"):
        change.amendment.expect("ws", name, field, workstream.row.get(field))
    change.amendment.expect("ws", candidate.id, "state", candidate.state)

    has_ever_landed = bool(commits_of(workstream.row))
    is_own_work = workstream.has_work and (has_ever_landed or "by_hand" in workstream.row)
    if is_own_work:  # such as a correction that has failed, which only builds on a candidate's work
        change.notices.append(fetch(change.record, change.home, name, None))
    work, conflicts = None, list[str]()
    if has_ever_landed:
        work, conflicts = _in_place_of_landed(change, branch, workstream, candidate)
    is_finished = candidate.state == "done" and not conflicts
    change.amendment.choose(name, number, work, is_finished=is_finished, is_own_work=is_own_work)
    instead = ", in place of what has landed" if workstream.commits else ""
    if conflicts:
        change.amendment.redo(name, text("conflicts", paths=some(conflicts)))
        change.notices.append(f"Candidate {number} of {name} goes to its agent, for a conflict in {some(conflicts)}.")
    elif candidate.state == "done":
        change.notices.append(f"Candidate {number} of {name} goes to the merge queue of {branch.branch.name}{instead}.")
    else:
        change.notices.append(f"Candidate {number} of {name} has not passed, so its agent goes on with it{instead}.")


def _choosable(change: Change, workstream: OutlinedWorkstream, number: int) -> CandidateResult:
    name, run = workstream.id, change.record.id
    change.record.resolve(candidate_id(name, number))  # which refuses an unknown one
    candidate = change.record.read([name]).result[name].candidates[number - 1]
    if workstream.state == "running" or candidate.state not in ENDED:
        busy = name if workstream.state == "running" else candidate.id
        raise InputError(f"{busy} is at work. Stop it first, which keeps its work: inspan cancel {run} {busy}")
    if not (candidate.kept_commit and workstream.spec.may_land):
        raise InputError(f"{candidate.id} has no work that could land. Choose another.")
    return candidate


def _in_place_of_landed(
    change: Change, branch: ChangedBranch, workstream: OutlinedWorkstream, candidate: CandidateResult
) -> tuple[Work, list[str]]:
    """Return one commit that takes the workstream's out and puts the candidate's in, and its conflicts."""
    cache, top, kept = branch.cache(change.home), branch.top, str(candidate.kept_commit)
    commits = Commits(cache)
    cache.require(kept)
    rest = without(cache, commits.tree_of(top), workstream.commits)
    # With its start as the only ancestor of both sides, it does not matter whether the branch has had it before.
    start = str(change.record.read([candidate.id]).work[candidate.id].start)
    ours = commits.make(rest.tree, [start], "The branch without it\n")
    merged = commits.merge(ours, commits.make(commits.tree_of(kept), [start], "The candidate\n"))
    message = cache.git("log", "-1", "--format=%B", kept).rstrip() + "\n"
    commit = commits.make(merged.tree, [top], message)
    if merged.tree == commits.tree_of(top):  # it is there already, and makes no commit
        message = ""
    notes = change.record.work_notes(candidate.id)
    work = Work(commit, top, [top], message, bundles.small(cache.git, [commit], [top]), notes, merged.tree)
    return work, sorted({*rest.conflicts, *merged.conflicts})
