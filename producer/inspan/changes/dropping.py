"""Taking a workstream out of a run. What has landed of it is reverted, since history is never rewritten."""

from collections.abc import Collection, Sequence

from inspan.changes.change import Change
from inspan.changes.changed_branch import ChangedBranch
from inspan.changes.chores import being_dropped, chore_spec, commit_message, open_chores, retire
from inspan.changes.wording import text
from inspan_core.errors import InputError
from inspan_core.git import bundles
from inspan_core.git.commits import Commits
from inspan_core.job.spec import Spec
from inspan_core.ledger.outline import OutlinedWorkstream
from inspan_core.run.reason import Reason
from inspan_core.run.work import Work, WorkNotes
from inspan_worker.merging.merger import Merge
from inspan_worker.merging.reverting import without
from inspan_worker.prompts import paragraphs, some

DROPPED = Reason("dropped", "it was dropped")


def drop(change: Change, workstream: OutlinedWorkstream) -> None:
    name = workstream.id
    if workstream.chore and workstream.state == "done":
        raise InputError(f"{name} has landed, and is no workstream of the job. Revert its commit with git.")
    if workstream.is_dropped and not workstream.commits:
        change.notices.append(f"{name} has been dropped already.")
        return
    staying = [dependant for dependant in change.outline.all_dependants(name) if _stays(dependant)]
    going = drop_dependants(change, workstream)
    change.amendment.expect("ws", name, "commit", workstream.row.get("commit"))
    if workstream.state != "done" or not workstream.commits:
        change.amendment.drop(name, DROPPED)

    if workstream.branch and workstream.has_landed:
        change.branches[workstream.branch].leaving.add(name)
    if workstream.commits:
        _revert(change, workstream, staying)
    elif workstream.has_landed:
        change.notices.append(f"{name} is dropped. Your own commits for it stay: revert them with git.")
    else:
        change.notices.append(f"{name} is dropped." + (" Its work is kept." if workstream.has_work else ""))
    if going:
        change.notices.append(f"Dropped with it, for want of it: {some(going)}.")
    if staying:
        names = some([dependant.id for dependant in staying])
        change.notices.append(f"These were built on it, and stay unless you drop them too: {names}.")
    others = {dependant.branch for dependant in staying if dependant.has_landed} - {workstream.branch}
    if workstream.commits and (holding := [change.branches[number].branch.name for number in others if number]):
        change.notices.append(f"Their branches still hold the work of {name}: {some(sorted(holding))}.")


def drop_lost_work(change: Change, branch: ChangedBranch) -> None:
    """The user has rewritten the branch, and may have left a workstream's commits out."""
    trailers = "--format=%(trailers:key=Inspan-Workstream,valueonly)"
    named = set(branch.git("log", "--no-show-signature", trailers, branch.top, f"^{branch.branch.start}", "--").split())
    spared = named | being_dropped(change, branch) | change.amendment.moved
    for workstream in change.outline.on_branch(branch.number):
        if workstream.commits and not workstream.chore and workstream.id not in spared:
            cache = branch.cache(change.home)
            tree = Commits(cache).tree_of(branch.top)
            if without(cache, tree, workstream.commits) == Merge(tree, []):
                change.notices.append(f"You have taken the work of {workstream.id} off {branch.branch.name}.")
                drop(change, workstream)


def drop_dependants(change: Change, workstream: OutlinedWorkstream, spared: Collection[str] = ()) -> list[str]:
    """Drop those that need it and have yet to land, and so on. Return their ids."""
    causes, going = [workstream], {}
    for cause in causes:
        for dependant in (change.outline.workstreams[name] for name in cause.dependants):
            if dependant.id in going or dependant.id in spared or _stays(dependant) or dependant.is_dropped:
                continue
            going[dependant.id] = cause.id
            causes.append(dependant)
    for name, need in reversed(going.items()):  # the last first, so that none is woken on the way
        change.amendment.expect("ws", name, "commit", None)
        change.amendment.drop(name, need_dropped(need))
    return list(going)


def need_dropped(need: str) -> Reason:
    return Reason("need_dropped", f"it needs {need}, which was dropped")


def call_off_drop(change: Change, workstream: OutlinedWorkstream) -> None:
    """Give up a revert that has not landed."""
    for chore in open_chores(change, change.branches[workstream.branch], "revert") if workstream.branch else ():
        if chore.subjects == [workstream.id]:
            retire(change, chore)


def bring_back(change: Change, workstream: OutlinedWorkstream) -> None:
    """Undo a drop. Work that was finished costs no agent."""
    reverts = [
        chore
        for chore in change.outline.on_branch(workstream.branch or 0)
        if chore.chore == "revert" and chore.subjects == [workstream.id] and chore.state == "done"
    ]
    change.amendment.expect("ws", workstream.id, "commit", workstream.row.get("commit"))
    if workstream.branch and reverts and reverts[-1].commits and not workstream.has_landed:
        branch = change.branches[workstream.branch]
        notes = WorkNotes(landed_summaries=[change.record.work_notes(workstream.id).summary])
        work, conflicts = _work_without(change, branch, reverts[-1].commits, change.spec(workstream.id), notes)
        change.amendment.put(workstream.id, work, is_finished=not conflicts)
    else:
        change.amendment.open(workstream.id)


def _stays(dependant: OutlinedWorkstream) -> bool:
    return not dependant.is_dropped and (dependant.has_landed or dependant.state == "done")


def _revert(change: Change, workstream: OutlinedWorkstream, staying: Sequence[OutlinedWorkstream]) -> None:
    assert workstream.branch
    name, branch, title = workstream.id, change.branches[workstream.branch], workstream.spec.title
    call_off_drop(change, workstream)
    if workstream.spec.own_gates:
        others = [other for other in change.outline.on_branch(branch.number) if other.id != name]
        kept = [other.spec for other in others if not other.is_dropped and not other.chore]
        branch.gates = list({gate.to_stored() for spec in kept for gate in spec.gates})

    commits = " ".join(workstream.commits)
    leaving = being_dropped(change, branch)
    landed = [it for it in staying if it.branch == branch.number and it.has_landed and it.id not in leaving]
    gates = [gate for other in landed for gate in other.spec.gates]
    task = text("revert", name=name, title=title, branch=branch.branch.name, commits=commits)
    spec = chore_spec(change, branch, "revert", f"drop-{name}", gates, task=task, description=f'Revert "{title}"')
    twins = change.record.signed()
    notes = WorkNotes(paragraphs=[f"This reverts commit {twins.get(commit, commit)}." for commit in workstream.commits])
    work, conflicts = _work_without(change, branch, workstream.commits, spec, notes)
    if conflicts:
        spec = spec.model_copy(update={"task": paragraphs(task, text("conflicts", paths=some(conflicts)))})
        change.notices.append(f"{name} is reverted by {spec.id}, whose agent mends a conflict in {some(conflicts)}.")
    else:
        # Whether to drop more, or to have the rest do without it, is for the user to say.
        change.notices.append(f"{name} is reverted by {spec.id}, if the gates pass without it.")
    change.gain(spec, branch.number, chore="revert", subjects=name, unpaid=None if conflicts else 1)
    change.amendment.put(spec.id, work, is_finished=not conflicts)


def _work_without(
    change: Change, branch: ChangedBranch, landed: Sequence[str], spec: Spec, notes: WorkNotes
) -> tuple[Work, list[str]]:
    """Return work that takes these commits out of the head, and the paths in which it has conflict markers."""
    cache, top = branch.cache(change.home), branch.top
    commits = Commits(cache)
    rest: Merge = without(cache, commits.tree_of(top), landed)
    message = commit_message(change, branch, spec, notes)
    commit = commits.make(rest.tree, [top], message)
    is_empty = rest.tree == commits.tree_of(top)  # as where the user has reverted it by hand
    bundle = bundles.small(cache.git, [commit], [top])
    return Work(commit, top, [top], "" if is_empty else message, bundle, notes, rest.tree), rest.conflicts
