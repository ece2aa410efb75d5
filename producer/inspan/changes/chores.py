"""Chores: workstreams whose work a change has made already. An agent is called only for a conflict or a red gate."""

from collections.abc import Sequence
from typing import Any

from inspan.changes.change import Change
from inspan.changes.changed_branch import ChangedBranch, WantedMerge
from inspan.changes.inheriting import inherited, sibling_on
from inspan.changes.wording import text
from inspan_core.job.graph import Graph
from inspan_core.job.rows import row_of
from inspan_core.job.spec import KindName, Spec
from inspan_core.ledger.outline import OutlinedWorkstream
from inspan_core.run.gate import Gate
from inspan_core.run.reason import Reason
from inspan_core.run.users_clone import UsersClone
from inspan_core.run.work import WorkNotes
from inspan_worker.attempt.commit_message import CommitMessage

PRIORITY = 1000


def chore_spec(
    change: Change, branch: ChangedBranch, kind: KindName, name: str, gates: Sequence[Gate] = (), **fields: Any
) -> Spec:
    """It has to pass the job's gate, and `gates`. All are taken as shared, since others' work may be why one is red."""
    fields = inherited(change, sibling_on(change, branch.number)) | {"priority": PRIORITY} | fields
    spec = Spec.model_construct(id=change.unused_id(name), kind=kind, expect="changes", **fields)
    further = tuple(gate.to_stored() for gate in dict.fromkeys(gates) if gate != spec.job_gate)
    spec = spec.model_copy(update={"further_gates": further})
    if "shared_gates" in fields:
        return spec
    return spec.model_copy(update={"shared_gates": tuple(gate.to_stored() for gate in spec.gates)})


def open_chores(change: Change, branch: ChangedBranch, kind: KindName) -> list[OutlinedWorkstream]:
    """Return those that are not done, and that nobody has given up on."""
    chores = (workstream for workstream in change.outline.on_branch(branch.number) if workstream.chore == kind)
    return [chore for chore in chores if chore.state != "done" and not chore.is_dropped]


def retire(change: Change, chore: OutlinedWorkstream) -> None:
    change.amendment.expect("ws", chore.id, "commit", None)
    change.amendment.drop(chore.id, Reason("removed", "a later change has taken its place"))


def commit_message(change: Change, branch: ChangedBranch, spec: Spec, notes: WorkNotes) -> str:
    """Of work that no agent has written."""
    clone = change.amendment.users_clone(branch.branch.clone) if branch.branch.clone else None
    signs_off = clone is not None and UsersClone.from_json(clone).signs_off
    return CommitMessage(spec, change.record.id, "", branch.branch.source.author if signs_off else "").text(notes)


def open_merges(change: Change, branch: ChangedBranch) -> None:
    for chore in open_chores(change, branch, "merge") if branch.has_users_history else ():
        if branch.git.contains(branch.top, chore.spec.merges):  # the user has made that merge by hand
            retire(change, chore)
    for merge in branch.merges:
        earlier = open_chores(change, branch, "merge")
        if any(chore.spec.merges == merge.commit for chore in earlier):
            continue
        for chore in earlier:
            if ("merges_base" in chore.row and merge.is_base) or branch.git.contains(merge.commit, chore.spec.merges):
                retire(change, chore)
        _open_merge(change, branch, merge)


def forget_lost_gates(change: Change, branch: ChangedBranch) -> None:
    """A merge or a revert has gates of the work that had landed, which may since have changed, or be leaving."""
    chores = [*open_chores(change, branch, "merge"), *open_chores(change, branch, "revert")]
    if not chores or not (branch.has_new_gates or branch.leaving):
        return
    staying = [spec for spec in change.specs_on(branch.number) if spec.id not in branch.leaving]
    known = {gate.to_stored() for spec in staying for gate in spec.gates}
    for chore in chores:
        spec = change.spec(chore.id)
        further = tuple(gate for gate in spec.further_gates if gate in known)
        if further != spec.further_gates:
            restate(change, spec.model_copy(update={"further_gates": further}))
            change.amendment.requeue(chore.id)
            branch.is_outdated = True


def restate(change: Change, spec: Spec) -> None:
    """Give a chore that is not done another spec."""
    spec = spec.model_copy(update={"shared_gates": tuple(gate.to_stored() for gate in spec.gates)})
    row = row_of(spec, Graph.of({spec.id: []}), None, 0)["fields"]
    change.amendment.change_row(
        spec.id, {name: row.get(name, False) for name in ("spec", "gates", "backends", "choice")}
    )
    change.specs[spec.id] = spec


def _verified(change: Change, branch: ChangedBranch) -> list[OutlinedWorkstream]:
    """Return the work whose gates are known to pass, and are to go on doing so."""
    others = branch.in_doubt | being_dropped(change, branch)
    workstreams = change.outline.on_branch(branch.number)
    verified = [it for it in workstreams if "verified" in it.row and not it.chore and not it.is_dropped]
    return [workstream for workstream in verified if workstream.id not in others]


def being_dropped(change: Change, branch: ChangedBranch) -> set[str]:
    return branch.leaving.union(*(chore.subjects for chore in open_chores(change, branch, "revert")))


def _open_merge(change: Change, branch: ChangedBranch, merge: WantedMerge) -> None:
    name = branch.branch.name
    spec = chore_spec(
        change,
        branch,
        "merge",
        "sync",
        [gate for workstream in _verified(change, branch) for gate in change.spec(workstream.id).gates],
        task=text("merge", what=merge.what[0].upper() + merge.what[1:], branch=name, commit=merge.commit),
        description=f"Merge {merge.what} into {name}",
        merges=merge.commit,
    )
    change.gain(spec, branch.number, chore="merge", merges_base=merge.commit if merge.is_base else None)
    message = commit_message(change, branch, spec, WorkNotes())
    change.amendment.put(spec.id, branch.work(merge.commit, [merge.commit], message, merge.replaces))
