"""Where the branch that a run is based on has got to."""

from inspan_core.git.git import Git
from inspan_core.run.branch import Branch
from inspan_core.run.results import BranchResult

FETCH = (
    "fetch",
    "--quiet",
    "--no-tags",
    "--no-prune",
    "--no-write-fetch-head",
    "--no-auto-gc",
    "--no-recurse-submodules",
)


def fetch_base(git: Git, name: str, remote: str, url: str = "") -> None:
    """As `git fetch` would, if it can. Only the remote-tracking branch moves. A cache has a `url` for no remote."""
    packed = git.configured({"fetch.unpackLimit": "1"})  # as loose objects, a commit would be there before its tree
    packed.maybe(*FETCH, "--", url or remote, f"+refs/heads/{name}:refs/remotes/{remote}/{name}")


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


def base_moved(git: Git, branch: Branch, result: BranchResult) -> str | None:
    """Return a sentence if the base has commits that the branch lacks, unless it has taken the branch in."""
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
