"""Merging a base that has moved into a run's branches."""

from collections.abc import Iterable
from dataclasses import replace

from inspan.changes.change import Change
from inspan.changes.changed_branch import ChangedBranch
from inspan.changes.chores import open_chores
from inspan.submit.planned_branch import PlannedBranch
from inspan.submit.repository import open_repository
from inspan.submit.upload import Upload
from inspan.submit.users_clone import look_at_clone
from inspan_core.errors import InputError
from inspan_core.git.base_branch import fetch_base, newest_tip
from inspan_core.ledger.run_blobs import clone_field


def sync(change: Change, numbers: Iterable[int] | None = None) -> None:
    """Do it for the branches with these numbers, or for all."""
    stopped: list[str] = []
    for number in change.branches if numbers is None else numbers:
        branch = change.branches[number]
        name, base_name = branch.branch.name, branch.branch.base_branch
        if change.outline.view.push:
            _fetch_base(branch)
        base = base_tip(branch)
        if not base or branch.holds(base):
            continue
        is_finished = all(it.state in ("done", "dropped") for it in change.outline.on_branch(number))
        if is_finished and branch.is_in(base):
            change.notices.append(f"{base_name} holds the work of {name}, so there is nothing to merge.")
            continue
        take_base(change, branch, base)
        change.notices.append(f"{base_name} has moved, so it is merged into {name}.")
        chores = open_chores(change, branch, "merge")
        stopped += [chore.id for chore in chores if chore.spec.merges == base]
        for workstream in change.outline.on_branch(branch.number):
            if workstream.reason_code == "gate_red_on_base" and workstream.chore != "merge":
                change.amendment.requeue(workstream.id)
    if stopped:
        change.amendment.retry(stopped)


def base_tip(branch: ChangedBranch) -> str | None:
    """Return where the base is now. None for a tag or a commit, which does not move."""
    source, name = branch.branch.source, branch.branch.base_branch
    if name in ("", branch.branch.name):
        return None
    if source.is_url:
        tip = branch.copy.tips_at_origin.get(name)
        return tip if tip and branch.copy.fetch(tip) else None
    if not branch.copy.clone:
        raise InputError(f"{source.location} is not on this machine. Run this where it is.")
    return newest_tip(branch.copy.git, name)


def take_base(change: Change, branch: ChangedBranch, base: str) -> None:
    if not branch.holds(base):
        send_base(change, branch, base)
        branch.move_base(base, branch.branch.base_branch)


def send_base(change: Change, branch: ChangedBranch, base: str) -> None:
    source = branch.branch.source
    repository = open_repository(source.location if source.is_url else str(branch.copy.git.cwd))
    specs = [workstream.spec for workstream in change.outline.on_branch(branch.number)]
    planned = PlannedBranch(
        replace(repository, source=source), branch.branch.name, base, base, branch.branch.base_branch, specs
    )
    send_again(change, branch, planned)


def send_again(change: Change, branch: ChangedBranch, planned: PlannedBranch) -> None:
    """Give the branch's workspaces the user's refs and git settings as they are now."""
    with Upload.open(change.record.ledger) as upload:
        sent = upload.send_branch(planned, look_at_clone(change.job, planned))
        upload.hold_for(change.record.id)
    change.amendment.store_files({clone_field(sent.clone.name): sent.clone.content})
    change.notices += [notice for notice in sent.notices if notice not in change.notices]
    branch.branch = replace(branch.branch, source=sent.source, clone=sent.clone.name)


def _fetch_base(branch: ChangedBranch) -> None:
    name = branch.branch.base_branch
    if name and branch.copy.clone and not branch.branch.source.is_url:
        git = branch.copy.git
        remote = git.maybe("config", f"branch.{name}.remote") or "origin"
        if remote != ".":
            fetch_base(git, name, remote)
