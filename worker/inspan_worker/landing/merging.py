"""Putting queued work on a branch's head, one commit for each."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from inspan_core.git.commits import Commits
from inspan_core.ledger.batch import QueuedWork

Stack = list[tuple[QueuedWork, str]]
"""Work with the commit that it becomes, each on top of the one before."""


@dataclass(frozen=True)
class Stacked:
    stack: Stack = field(default_factory=list)
    conflicts: list[tuple[QueuedWork, list[str]]] = field(default_factory=list)
    """Work that conflicts with the head itself, and in which paths."""


def stack_up(commits: Commits, head: str, queued: Sequence[QueuedWork]) -> Stacked:
    """Work that conflicts with other work of the batch is left out. It is tried when that has landed or gone."""
    stacked, top = Stacked(), head
    for work in queued:
        if work.parents == [top]:
            top = work.commit
        else:
            merged = commits.merge(top, work.commit)
            if merged.conflicts:
                if not stacked.stack:
                    stacked.conflicts.append((work, list(merged.conflicts)))
                continue
            parents = commits.independent([top, *work.parents]) if work.spec.needs else [top]
            top = commits.make(merged.tree, parents, work.message)
        stacked.stack.append((work, top))
    return stacked
