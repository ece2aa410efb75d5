"""Whether a branch's base has moved on. This looks only at what the user's repository knows."""

from inspan.delivery.destination import Destination
from inspan_core.git.git import Git
from inspan_core.ledger.run_blobs import RunBlobs
from inspan_core.ledger.run_view import BranchView, RunView

MOST_BRANCHES_LOOKED_AT = 10


def newest_tip(git: Git, name: str) -> str | None:
    """Return the tip of a branch, or of what it tracks if that has commits which it lacks."""
    listing = git("for-each-ref", "--format=%(refname) %(objectname) %(upstream)", f"refs/heads/{name}")
    rows = [line.split(" ") for line in listing.split("\n") if line.startswith(f"refs/heads/{name} ")]
    _, local, upstream = rows[0] if rows else ("", "", "")
    if not upstream.endswith(f"/{name}"):
        upstream = f"refs/remotes/origin/{name}"
    remote = git.maybe("rev-parse", "--verify", "--quiet", upstream)
    if not local or not remote or local == remote:
        return local or remote
    return local if git.contains(local, remote) else remote


def look_at_bases(view: RunView, blobs: RunBlobs) -> None:
    """Bring what the delivered branches say of their bases up to date. They may have moved since."""
    for branch in [branch for branch in view.branches if branch.result.delivered_as][:MOST_BRANCHES_LOOKED_AT]:
        if destination := Destination.in_clone(branch.branch, blobs):
            branch.result.base_moved = base_moved(destination.git, branch)


def base_moved(git: Git, view: BranchView) -> str | None:
    """Return a sentence if the base has commits that the branch lacks, unless it has taken the branch in."""
    branch, result = view.branch, view.result
    if branch.base_branch in ("", branch.name) or not result.head:
        return None
    tip = newest_tip(git, branch.base_branch)
    if not tip or tip == result.start or git.contains(tip, result.head):
        return None
    count = int(git("rev-list", "--count", "--ignore-missing", tip, f"^{result.head}", f"^{result.start}"))
    if not count:
        return None
    commits = "1 commit" if count == 1 else f"{count:,} commits"
    return f"{branch.base_branch} has moved on by {commits}, and this branch is not verified with that."
