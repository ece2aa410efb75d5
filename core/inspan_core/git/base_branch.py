"""Where the branch that a run is based on has got to."""

from collections.abc import Sequence

from inspan_core.git.git import Git
from inspan_core.run.branch import Branch
from inspan_core.run.results import BranchResult

MOST_COMPARED = 100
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
    if not tip or tip == result.start:
        return None
    count = int(git("rev-list", "--count", "--ignore-missing", tip, f"^{result.head}", f"^{result.start}"))
    if not count or holds_work(git, tip, result.start, [result.head]):
        return None
    commits = "1 commit" if count == 1 else f"{count:,} commits"
    return f"{branch.base_branch} has moved on by {commits}, and this branch is not verified with that."


def holds_work(git: Git, base: str, start: str, heads: Sequence[str]) -> bool:
    """Whether a base has taken a branch in: merged, squashed or rebased, and perhaps changed further since.

    `heads` are forms of the branch, the newest first, and `start` is what its work is compared with.
    """
    heads = list(dict.fromkeys(heads))
    if any(git.contains(base, head) for head in heads):
        return True
    paths = git.names("diff-tree", "-r", "-z", "--name-only", start, heads[0])[:MOST_COMPARED]
    if not paths:
        return False
    literally = git.using(GIT_LITERAL_PATHSPECS="1")
    touching = literally("rev-list", "--first-parent", "--reverse", base, f"^{start}", "--", *paths).split()
    candidates = [base, *touching[:MOST_COMPARED]] if touching else []
    return any(_adds_nothing(git, commit, head) for commit in candidates for head in heads)


def _adds_nothing(git: Git, commit: str, head: str) -> bool:
    merged = git.maybe("merge-tree", "--write-tree", "--no-messages", commit, head)
    return merged == git("rev-parse", f"{commit}^{{tree}}")
