"""Making a change: planning it until the run has held still for that long, and then the one step."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from inspan.changes.change import Change
from inspan.changes.chores import forget_lost_gates, open_merges
from inspan.changes.dropping import drop_lost_work
from inspan.changes.regating import gate_again
from inspan.delivery.caches import using_caches
from inspan_core.errors import UnfitError
from inspan_core.ledger.amendment import Stale
from inspan_core.ledger.stored_run import StoredRun

MOST_PLANS = 100

Planned = TypeVar("Planned")


@dataclass(frozen=True)
class MadeChange(Generic[Planned]):
    planned: Planned
    """What its plan returned."""
    opened: int
    """How many workstreams will run."""
    notices: list[str]
    was_going: bool


def make_change(record: StoredRun, home: Path, plan: Callable[[Change], Planned]) -> MadeChange[Planned]:
    """Every change builds on the user's own commits. If `plan` raises, the run stays as it was."""
    for _ in range(MOST_PLANS):
        with using_caches(record, home):
            change = Change(record, home)
            change.follow_user()
            planned = plan(change)
            for branch in change.branches.values():
                if branch.has_users_history:
                    drop_lost_work(change, branch)
                forget_lost_gates(change, branch)
                open_merges(change, branch)
                gate_again(change, branch)
                branch.write()
        was_going = change.outline.view.result.state == "running"
        try:
            return MadeChange(planned, change.amendment.commit(), change.notices, was_going)
        except Stale:
            continue
    raise UnfitError(f"The run {record.id} kept changing, so this change was not made.", "Try again.")
