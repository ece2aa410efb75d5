"""Which of the bundles that Redis has a new one builds on."""

from bisect import bisect_left
from collections.abc import Sequence

from inspan_core.git.git import Git

SMALL_BYTES = 64 * 1024
MOST_DEPTH = 32
"""After so many small bundles in a row, one takes the place of them all: a worker unpacks each by itself."""


def prerequisites(git: Git, commit: str, stored: Sequence[str]) -> list[str]:
    """Return few of the `stored` commits that have all which any of them shares with `commit`.

    The earlier ones in `stored` are preferred, so that a base which was amended away is needed by none.
    """
    if not stored:
        return []
    walk = git("rev-list", "--boundary", "--stdin", stdin=_range([commit], stored)).split()
    shared = [line.removeprefix("-") for line in walk if line.startswith("-")] if walk else [commit]
    chosen = [name for name in shared if name in stored]

    def is_enough(commits: Sequence[str]) -> bool:
        return set(shared) <= set(commits) or not git("rev-list", "-1", "--stdin", stdin=_range(shared, commits))

    while not is_enough(chosen):
        place = bisect_left(range(len(stored)), True, key=lambda last: is_enough([*chosen, *stored[: last + 1]]))
        if place == len(stored) or stored[place] in chosen:  # wrong dates can make git's walks disagree
            return list(stored)
        chosen.append(stored[place])
    return chosen


def _range(commits: Sequence[str], besides: Sequence[str]) -> bytes:
    return "\n".join([*commits, *(f"^{commit}" for commit in besides), ""]).encode()
