"""Whether a branch's base has moved on. This looks only at what the user's repository knows."""

from inspan.delivery.destination import Destination
from inspan_core.git.base_branch import base_moved
from inspan_core.ledger.run_blobs import RunBlobs
from inspan_core.ledger.run_view import RunView

MOST_BRANCHES_LOOKED_AT = 10


def look_at_bases(view: RunView, blobs: RunBlobs) -> None:
    """Bring what the delivered branches say of their bases up to date. They may have moved since."""
    for branch in [branch for branch in view.branches if branch.result.delivered_as][:MOST_BRANCHES_LOOKED_AT]:
        if destination := Destination.in_clone(branch.branch, blobs):
            branch.result.base_moved = base_moved(destination.git, branch.branch, branch.result)
