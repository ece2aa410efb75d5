"""A gate has changed, and is red on work that has landed. This finds whose work that is, with no agent."""

from collections.abc import Callable, Set
from contextlib import AbstractContextManager
from functools import cache

from inspan_core.git.commits import Commits
from inspan_core.git.git_cache import GitCache
from inspan_core.ledger.claim import Claim
from inspan_core.ledger.outline import Outline
from inspan_core.run.gate import Gate
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason
from inspan_worker.attempt.attempt_gates import AttemptGates
from inspan_worker.attempt.briefing import prompt
from inspan_worker.attempt.culprits import find_culprits
from inspan_worker.gates import outcomes
from inspan_worker.merging.reverting import in_landing_order, without
from inspan_worker.prompts import paragraphs, some


class Regating:
    def __init__(
        self,
        claim: Claim,
        outline: Outline,
        git_cache: GitCache,
        gates_on: Callable[[str], AbstractContextManager[AttemptGates]],
    ) -> None:
        """`gates_on` checks a commit out."""
        assert claim.branch and claim.branch_number
        self._claim = claim
        self._outline = outline
        self._cache = git_cache
        self._commits = Commits(git_cache)
        self._gates_on = gates_on
        self._landed = [workstream for workstream in outline.on_branch(claim.branch_number) if workstream.commits]
        self._head = outline.view.branches[claim.branch_number - 1].head or claim.head
        heads = [*claim.branch.superseded, self._head]
        git_cache.require(*heads)
        owners = {commit: workstream.id for workstream in self._landed for commit in workstream.commits}
        chores = {workstream.id for workstream in self._landed if workstream.chore}
        in_order = in_landing_order(git_cache, heads, list(owners))
        self._owners = {commit: owners[commit] for commit in in_order if owners[commit] not in chores}

    def outcome(self) -> Outcome | None:
        """Return None where it is nobody's in particular, so that the chore's own agent has to mend it."""
        checked = {gate: self._red(self._head, gate) for gate in self._claim.spec.gates}
        reds = {gate: red for gate, red in checked.items() if red}
        if not reds:
            return Outcome("land")
        culprits: dict[str, str] = {}
        red_on_base = None
        for gate, red in reds.items():
            found = self._culprits_of(gate)
            if found is None:
                red_on_base = red
            for name in found or []:
                culprits[name] = paragraphs(culprits.get(name, prompt("gate-changed")), red.feedback or "")
        if culprits:
            text = f"a changed gate is red with the work of {some(list(culprits))}"
            return Outcome("blame", Reason("gate_changed", text), culprits=culprits)
        if red_on_base and red_on_base.reason and self._claim.settings.red_base != "fix":
            return outcomes.red_on_base(red_on_base.reason.text.partition(": ")[2], red_on_base.feedback)
        return None

    def _culprits_of(self, gate: Gate) -> list[str] | None:
        """Return None if it is red without any of them."""
        if not self._claim.spec.shares(gate):
            return [work.id for work in self._landed if not work.chore and gate in work.spec.gates]

        @cache
        def is_green_without(names: frozenset[str]) -> bool | None:
            commits = [commit for commit, owner in self._owners.items() if owner in names]
            rest = without(self._cache, self._commits.tree_of(self._head), commits)
            if rest.conflicts:
                return None
            return not self._red(self._commits.make(rest.tree, [self._head], "Leave some work out\n"), gate)

        def ask(names: Set[str]) -> bool | None:
            return is_green_without(frozenset(names))

        def dependants(name: str) -> list[str]:
            return [dependant.id for dependant in self._outline.all_dependants(name)]

        landed = list(dict.fromkeys(self._owners.values()))
        is_base_green = ask(set(landed))
        if is_base_green is None:
            return []
        return find_culprits(landed, dependants, ask) if is_base_green else None

    def _red(self, commit: str, gate: Gate) -> Outcome | None:
        with self._gates_on(commit) as gates:
            return gates.set_up_and_check(gate)
