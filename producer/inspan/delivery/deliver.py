"""Delivery: bringing landed work into the user's repository, and pushing it."""

from contextlib import suppress
from pathlib import Path

from inspan.delivery.destination import Destination
from inspan.delivery.signing import sign
from inspan_core.errors import InspanError
from inspan_core.git.base_branch import base_moved
from inspan_core.github.publish import publish
from inspan_core.github.stack import BranchStack
from inspan_core.ledger.ledger import Unreachable
from inspan_core.ledger.run_view import BranchView, RunView
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.run.results import RunResult
from inspan_worker.in_use import using_if_possible


def deliver(record: StoredRun, home: Path) -> RunResult:
    view = record.read()
    if not any(branch.head for branch in view.branches):
        with suppress(*Unreachable):  # then it only does not expire
            record.record_waited_for()
        return view.result
    for branch in BranchStack(view).needs_first():
        if not branch.head:
            continue
        try:
            with using_if_possible([branch.branch.source.folder_in(home)]):
                deliver_branch(record, Destination.of(branch.branch, record.blobs, home), view, branch, branch.head)
        except InspanError as error:
            branch.result.error = f"{branch.branch.name} was not delivered. {error}"
        record.record_delivery(branch.number, branch.result, branch.head)
    return record.read().result


def deliver_branch(record: StoredRun, destination: Destination, view: RunView, branch: BranchView, head: str) -> None:
    git, source, result = destination.git, branch.branch.source, branch.result
    destination.bring(head)
    is_pushed_unsigned = result.pushed and result.head == head
    if git.signs_commits() and not is_pushed_unsigned:
        starts = {other.branch.start for other in view.branches if other.branch.source.key == source.key}
        ours = {commit for work in view.work.values() for commit in work.commits}
        head = sign(git, record, head, sorted(starts), ours)
    result.head, result.error = head, None
    result.delivered_as, result.note = destination.put(head, branch.branch.name)
    result.delivered_in = str(git.cwd)
    result.base_moved = None if destination.cache else base_moved(git, branch.branch, result)
    if view.push and view.result.state in ("done", "failed"):
        publish(git, source.origin if destination.cache else "origin", record, view, branch)
