"""Putting queued work on a branch's head, one commit for each."""

from collections.abc import Sequence
from dataclasses import dataclass

from inspan_core.git import bundles
from inspan_core.git.commits import Commits
from inspan_core.ledger.batch import Batch, QueuedWork
from inspan_core.run.trial import StackedWork
from inspan_worker.merging.merger import Merger


@dataclass(frozen=True)
class Conflict(Exception):
    work: QueuedWork
    paths: list[str]
    is_with_head: bool
    """And not only with other work that waits."""


class Stacker:
    """It builds on the commits of the trials that there are, so that one trial can land on top of another."""

    def __init__(self, batch: Batch, merger: Merger) -> None:
        self._batch = batch
        self._merger = merger
        self._cache = merger.cache
        self._commits = Commits(merger.cache)
        self._works = {work.spec.id: work for work in batch.queued}
        self._steps: dict[tuple[str, str], StackedWork] = {}
        """By the commit below each, and its work."""
        self._held_by: dict[str, str] = {}
        """For the commit of a trial's step, that trial's last, whose bundle brings it."""
        for trial in batch.trials:
            below = trial.plan.head
            for step in trial.plan.steps:
                self._steps[below, step.work], self._held_by[step.commit] = step, trial.plan.commit
                below = step.commit

    def stack(self, names: Sequence[str]) -> list[StackedWork]:
        """Raise Conflict for the first work that does not merge."""
        steps: list[StackedWork] = []
        top = self._batch.head
        for work in (self._works[name] for name in names):
            if (top, work.commit) not in self._steps:
                self._steps[top, work.commit] = self._step(work, top)
            steps.append(self._steps[top, work.commit])
            top = steps[-1].commit
        return steps

    def bundle(self, steps: Sequence[StackedWork]) -> bytes | None:
        """Work that is alone and unchanged has its bundle in the ledger already."""
        head = self._batch.head
        if not steps or steps[-1].commit == head or (len(steps) == 1 and steps[0].commit == steps[0].work):
            return None
        below = set()
        for work in (self._works[step.workstream] for step in steps):
            if work.spec.needs or work.spec.merges:
                below.update(work.parents)
        self._require(steps[-1].commit, *(step.work for step in steps))
        return bundles.small(
            self._cache.git, [steps[-1].commit], [*sorted(below - {head}), head]
        )  # which is restored first

    def _step(self, work: QueuedWork, top: str) -> StackedWork:
        if not work.message:
            return StackedWork(work.spec.id, work.commit, top)
        if work.parents == [top] and not work.spec.merges:
            return StackedWork(work.spec.id, work.commit, work.commit, work.merged_by_rule)
        self._require(top, work.commit)
        is_gated = bool(work.spec.gates or self._batch.landed_gates)
        merge = self._merger.merge(top, work.commit, is_gated=is_gated)
        if merge.conflicts and top == self._batch.head:
            raise Conflict(work, merge.conflicts, is_with_head=True)
        if merge.conflicts:
            self._step(work, self._batch.head)  # which raises, if that is where the conflict is
            raise Conflict(work, merge.conflicts, is_with_head=False)
        has_needs_elsewhere = work.spec.needs and self._batch.has_other_branches
        parents = [top]
        if has_needs_elsewhere or work.spec.merges:
            parents = self._commits.independent([top, *work.parents])
        commit = self._commits.make(merge.tree, parents, work.message)
        return StackedWork(work.spec.id, work.commit, commit, sorted({*work.merged_by_rule, *merge.by_rule}))

    def _require(self, *commits: str) -> None:
        self._cache.require(self._batch.head, *(self._held_by.get(commit, commit) for commit in commits))
