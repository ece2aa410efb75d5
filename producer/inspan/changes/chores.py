"""Chores: workstreams whose work a change has made already. An agent is called only for a conflict or a red gate."""

from collections.abc import Sequence
from typing import Any

from inspan.changes.change import Change
from inspan.changes.changed_branch import ChangedBranch, WantedMerge
from inspan.changes.inheriting import inherited, sibling_on
from inspan.changes.wording import text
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


def _open_merge(change: Change, branch: ChangedBranch, merge: WantedMerge) -> None:
    name = branch.branch.name
    spec = chore_spec(
        change,
        branch,
        "merge",
        "sync",
        task=text("merge", what=merge.what[0].upper() + merge.what[1:], branch=name, commit=merge.commit),
        description=f"Merge {merge.what} into {name}",
        merges=merge.commit,
    )
    change.gain(spec, branch.number, chore="merge", merges_base=merge.commit if merge.is_base else None)
    message = commit_message(change, branch, spec, WorkNotes())
    change.amendment.put(spec.id, branch.work(merge.commit, [merge.commit], message, merge.replaces))
