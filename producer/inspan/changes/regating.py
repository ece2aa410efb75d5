"""Gating a branch again for the work that has landed there, where a change leaves that in doubt."""

from collections import Counter
from dataclasses import replace

from inspan.changes.change import Change
from inspan.changes.changed_branch import ChangedBranch
from inspan.changes.chores import being_dropped, chore_spec, open_chores, retire
from inspan.changes.wording import text
from inspan_core.git.base_branch import newest_tip
from inspan_core.ledger.outline import OutlinedWorkstream


def gate_again(change: Change, branch: ChangedBranch) -> None:
    """Call this when all else of the change is planned."""
    earlier = open_chores(change, branch, "regate")
    if branch.has_users_history:
        _note_base(branch)
        branch.in_doubt |= {workstream.id for workstream in _landed(change, branch)}
    for name in branch.in_doubt:
        change.amendment.change_row(name, {"verified": False})
    if branch.has_new_gates or branch.has_users_history or (earlier and branch.leaving):
        for chore in earlier:
            retire(change, chore)
        _open_regate(change, branch, pays_agents=branch.has_new_gates or bool(earlier))
    elif change.amendment.moved or branch.is_outdated:  # which may be what it has lacked
        for chore in earlier:
            if chore.state in ("failed", "skipped"):
                change.amendment.requeue(chore.id)


def _landed(change: Change, branch: ChangedBranch) -> list[OutlinedWorkstream]:
    workstreams = change.outline.on_branch(branch.number)
    return [it for it in workstreams if it.has_landed and not it.chore and not it.is_dropped]


def _note_base(branch: ChangedBranch) -> None:
    """The user may have brought a newer base in, and its commits are not the run's work."""
    git, old = branch.git, branch.branch
    if old.base_branch in ("", old.name) or not branch.view:
        return
    tip = newest_tip(git, old.base_branch)
    base = tip and git.maybe("merge-base", tip, branch.top)
    if base and base != branch.top and not git.contains(branch.view.result.start, base):
        branch.synced = base
        if not git.contains(old.base or old.start, base):
            branch.branch = replace(old, base=base)


def _open_regate(change: Change, branch: ChangedBranch, *, pays_agents: bool) -> None:
    """Have the head gated for the work that is not verified, unless that is on its way out."""
    leaving = being_dropped(change, branch)
    subjects = []
    for workstream in _landed(change, branch):
        if workstream.id not in leaving and (workstream.id in branch.in_doubt or "verified" not in workstream.row):
            subjects.append(workstream.id)
    gates = list(dict.fromkeys(gate for name in subjects for gate in change.spec(name).gates))
    if not gates:
        return

    uses = Counter(gate for spec in change.specs_on(branch.number) for gate in spec.gates)
    name = branch.branch.name
    spec = chore_spec(
        change,
        branch,
        "regate",
        "regate",
        gates,
        task=text("regate", branch=name),
        description=f"Pass the gates of {name}",
        shared_gates=tuple(gate.to_stored() for gate in gates if uses[gate] > 1),
    )
    spec = spec.model_copy(update={"attempts": spec.attempts + len(gates)})  # a search for culprits counts as one
    change.gain(spec, branch.number, chore="regate", subjects=" ".join(subjects), mends=1)
    if not pays_agents:  # whether an agent may change what the user has made of the branch is for the user to say
        change.amendment.change_row(spec.id, {"unpaid": 1})
        change.notices.append(f"You have merged into {name} or rewritten it, so it is gated again.")
    change.amendment.put(spec.id, branch.work(branch.top, [branch.top], ""))
