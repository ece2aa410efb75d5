"""Which branches of a run build on which."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from inspan_core.ledger.run_view import BranchView, RunView


class BranchStack:
    def __init__(self, run: RunView) -> None:
        self._run = run
        self._needs = {result.id: result.needs for result in run.result.workstreams}
        self._landed_on: dict[int, list[str]] = defaultdict(list)
        for name, work in run.work.items():
            if work.landed:
                self._landed_on[work.branch.number].append(name)
        self._held: dict[int, set[int]] = {}

    def needs_first(self) -> list[BranchView]:
        return sorted(self._run.branches, key=lambda branch: len(self._held_by(branch)))

    def below(self, branch: BranchView) -> list[BranchView]:
        """Return the branches whose work it holds, the nearest first."""
        held = [self._run.branches[number - 1] for number in sorted(self._held_by(branch))]
        return sorted(held, key=lambda other: -len(self._held_by(other)))

    def can_stack(self, branch: BranchView, other: BranchView) -> bool:
        """Two branches that need each other cannot both be merged first."""
        has_same_base = branch.branch.base_branch == other.branch.base_branch
        return has_same_base and branch.number not in self._held_by(other)

    def holds(self, branch: BranchView, other: BranchView) -> bool:
        return other.number in self._held_by(branch)

    def _held_by(self, branch: BranchView) -> set[int]:
        if branch.number not in self._held:
            needed = [self._run.work.get(name) for name in _reached(self._landed_on[branch.number], self._needs)]
            others = [work.branch for work in needed if work and work.landed and work.branch is not branch]
            key = branch.branch.source.key
            self._held[branch.number] = {other.number for other in others if other.branch.source.key == key}
        return self._held[branch.number]


def _reached(names: Iterable[str], needs: Mapping[str, list[str]]) -> set[str]:
    reached, waiting = set(), list(names)
    while waiting:
        for need in needs.get(waiting.pop(), []):
            if need not in reached:
                reached.add(need)
                waiting.append(need)
    return reached
