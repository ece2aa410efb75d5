"""Bringing a run's work into the user's repository at any time. Nothing is pushed."""

from dataclasses import replace
from pathlib import Path

from inspan.delivery.deliver import deliver_branch
from inspan.delivery.destination import Destination
from inspan_core.errors import InputError
from inspan_core.ledger.run_view import BranchView, RunView
from inspan_core.ledger.stored_run import StoredRun


def fetch(record: StoredRun, home: Path, workstream: str | None, name: str | None) -> str:
    """`name` is that of the branch to put a workstream's work on."""
    if workstream is None:
        if name:
            raise InputError("--branch is for one workstream's work. Name the workstream, or leave --branch out.")
        return _fetch_all_landed(record, home)

    workstream = record.resolve(workstream)
    work = record.read([workstream]).work.get(workstream)
    if work and (work.kept or work.landed):
        destination = Destination.of(work.branch.branch, record.blobs, home)
        if name and (name.startswith("-") or destination.git.maybe("check-ref-format", f"refs/heads/{name}") is None):
            raise InputError(f"{name!r} is not a valid branch name. Choose another with --branch.")
        if work.kept:
            return _fetch_kept(record, destination, workstream, work.kept, name or f"inspan/{record.id}-{workstream}")
        return _fetch_landed(record, destination, workstream, name)
    raise InputError(f"There is nothing to fetch for {workstream}: it has changed nothing.")


def _fetch_all_landed(record: StoredRun, home: Path) -> str:
    view, lines = record.glance(), []
    for branch in view.branches:
        if branch.head:
            where = _deliver(record, Destination.of(branch.branch, record.blobs, home), view, branch)
            lines.append(f"What has landed is on {where}")
    if not lines:
        return f"Nothing has landed. For a workstream's work so far: inspan fetch {record.id} WS"
    if view.result.state == "running":
        lines.append(f"The run {record.id} goes on.")
    return "\n".join(lines)


def _fetch_landed(record: StoredRun, destination: Destination, workstream: str, name: str | None) -> str:
    view = record.glance()
    where = _deliver(record, destination, view, view.work[workstream].branch)
    commit = str(record.read([workstream]).result[workstream].commit)  # which delivery may just have signed
    sentence = f"The work of {workstream} has landed as {commit:.8}, and is on {where}"
    if name:
        sentence += f" {destination.put(commit, name)[0]} has it without what landed later."
    return sentence


def _deliver(record: StoredRun, destination: Destination, view: RunView, branch: BranchView) -> str:
    """Return the end of a sentence on where the branch is."""
    head, result = str(branch.head), branch.result
    deliver_branch(record, destination, replace(view, push=False), branch, head)
    if not view.push:  # or this would replace what is known of a push, which a worker may be making
        record.record_delivery(branch.number, result, head)
    return f"{result.delivered_as} in {result.delivered_in}." + (f"\n{result.note}" if result.note else "")


def _fetch_kept(record: StoredRun, destination: Destination, workstream: str, kept: str, name: str) -> str:
    destination.bring(kept)
    name, _ = destination.put(kept, name)
    beside = ""
    for number, (where, commit) in enumerate(record.work_notes(workstream).aside.items(), 1):
        beside += f" What it left in {where} is on {destination.put(commit, f'{name}-aside-{number}')[0]}."
    if not destination.cache:
        record.record_fetched(workstream, kept)
    return f"The work of {workstream} is on {name} in {destination.git.cwd}. It is not verified.{beside}"
