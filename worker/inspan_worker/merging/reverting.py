"""Taking commits out of a branch's files, with no working directory."""

from collections.abc import Sequence

from inspan_core.git.commits import OURS, Commits, Merged
from inspan_core.git.git_cache import GitCache
from inspan_worker.merging import hunks
from inspan_worker.merging.hunks import Hunk, Piece
from inspan_worker.merging.merger import WITH_HUNKS, Merge
from inspan_worker.merging.objects import NewFile, read_blobs, with_files
from inspan_worker.merging.rules import is_lock_file


def without(cache: GitCache, tree: str, landed: Sequence[str]) -> Merge:
    """Return a tree without what these commits changed. They are given in the order in which they landed."""
    commits = Commits(cache)
    conflicts: list[str] = []
    for commit in reversed(landed):
        # With that commit as the only ancestor of both sides, it does not matter how the branch has come to hold it.
        ours = commits.make(tree, [commit], "The branch\n")
        theirs = commits.make(_tree_before(commits, commit), [commit], "Without it\n")
        merge = _by_rule(cache, commits.merge(ours, theirs, WITH_HUNKS))
        tree = merge.tree
        conflicts += merge.conflicts
    return Merge(tree, sorted(set(conflicts)))


def in_landing_order(cache: GitCache, heads: Sequence[str], landed: Sequence[str]) -> list[str]:
    """`heads` hold them all: the branch's, after those that it has superseded."""
    order: dict[str, None] = {}
    for head in heads:
        order |= dict.fromkeys(cache.git("rev-list", "--first-parent", "--reverse", head).split())
    place = {commit: index for index, commit in enumerate(order)}
    return sorted(landed, key=lambda commit: place.get(commit, -1))


def _tree_before(commits: Commits, commit: str) -> str:
    """The work of a need on another branch has come with it, and is not its own."""
    first, *others = commits.git("rev-parse", f"{commit}^@").split()
    if len(others) == 1 and not (merged := commits.merge(first, others[0])).conflicts:
        return merged.tree
    return commits.tree_of(first)


def _by_rule(cache: GitCache, merged: Merged) -> Merge:
    texts = read_blobs(cache.git, [f"{merged.tree}:{path}" for path in merged.conflicts])
    files, conflicts = {}, []
    for path, stages in merged.conflicts.items():
        text = texts.get(f"{merged.tree}:{path}", b"")
        if not hunks.has_hunks(text) or OURS not in stages:
            conflicts.append(path)
            continue
        pieces = hunks.split(text)
        if not is_lock_file(path):
            pieces = [lines_taken_out(piece) for piece in pieces]
        if path in merged.misplaced or any(isinstance(piece, Hunk) for piece in pieces):
            conflicts.append(path)
        files[path] = NewFile(stages[OURS].mode, hunks.marked(pieces))
    return Merge(with_files(cache.git, merged.tree, files), conflicts)


def lines_taken_out(piece: Piece) -> Piece:
    """Lines that were only added go, where others have only added theirs beside them, as in a changelog."""
    if not isinstance(piece, Hunk) or piece.work:
        return piece
    landed, added = hunks.lines_of(piece.landed), hunks.lines_of(piece.base)
    places = [index for index in range(len(landed)) if landed[index : index + len(added)] == added]
    if len(places) != 1:
        return piece
    return b"".join(landed[: places[0]] + landed[places[0] + len(added) :])
