"""Where an attempt starts: the branch's head with its needs, and its earlier work on top."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from inspan_core.git.commits import Commits
from inspan_core.run.work import Work, WorkNotes
from inspan_worker.merging.merger import Merge, Merger


@dataclass(frozen=True)
class Origins:
    """What an attempt starts from, all merged."""

    head: str
    tips: Sequence[str]
    """The work of its needs on other branches."""
    earlier_work: Work | None
    notes: WorkNotes
    is_gated: bool
    is_merge: bool = False
    """Whether merging the `tips` is its work."""


@dataclass(frozen=True)
class Start:
    parents: list[str]
    commit: str
    """The only parent, or the merge of them all."""
    tree: str
    """That commit's."""
    merge: Merge
    """The files that the agent finds."""

    @classmethod
    def of(cls, origins: Origins, merger: Merger) -> Self:
        commits, earlier = Commits(merger.cache), origins.earlier_work
        merger.cache.require(origins.head, *origins.tips)
        parents = commits.independent([origins.head, *origins.tips])
        commit = parents[0]
        merge = _merge_all(merger, parents, is_gated=origins.is_gated)
        if len(parents) > 1:
            commit = commits.make(merge.tree, parents, "Merge the work that this builds on\n")
        tree = merge.tree

        if earlier and earlier.commit:
            merger.cache.require(earlier.commit)
            newer = [parent for parent in parents if parent not in earlier.parents]
            merge = _merge_all(merger, [*newer, earlier.commit], is_gated=origins.is_gated)
        return cls(parents, commit, tree, merge)


def _merge_all(merger: Merger, heads: Sequence[str], *, is_gated: bool) -> Merge:
    """Put the last on each of those before it. A conflict stays one, whatever a later merge makes of its markers."""
    commits = Commits(merger.cache)
    *others, work = heads
    so_far = Merge(commits.tree_of(work), [])
    while others:
        landed = others.pop()
        merge = merger.merge(landed, work, is_gated=is_gated)
        conflicts = list(dict.fromkeys(so_far.conflicts + merge.conflicts))
        by_rule = sorted({*so_far.by_rule, *merge.by_rule} - set(conflicts))
        stages, not_remade = so_far.stages | merge.stages, so_far.not_remade | merge.not_remade
        so_far = Merge(merge.tree, conflicts, by_rule, stages, not_remade)
        if others:
            work = commits.make(merge.tree, [landed, work], "Merge\n")
    return so_far
