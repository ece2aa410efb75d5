"""An attempt's view of the facts: its namespace, and its workstream's drafts.

What it stores is a draft, which only this workstream sees until the ledger marks it done.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import chain

from inspan_core.facts.fact import Fact
from inspan_core.facts.fact_store import FactStore
from inspan_core.ledger.claim import Claim
from inspan_core.run import namespaces
from inspan_worker.memory.retrieval import in_turns

_shared_store = lru_cache(16)(FactStore)
"""A worker's attempts share one index of a namespace."""


class AttemptFacts:
    def __init__(self, claim: Claim, embeddings: str, mask: Callable[[str], str]) -> None:
        self._claim, self._mask = claim, mask
        ledger, lane = claim.lease.holder.ledger, claim.lane
        namespace = claim.spec.memory or (namespaces.of_repository(lane.source) if lane else namespaces.DEFAULT)
        self._shared = _shared_store(ledger, namespace, embeddings)
        self._drafts = FactStore(ledger, namespaces.of_drafts(claim.lease.run, claim.spec.id), embeddings)

    def established(self, query: str, limit: int) -> list[Fact]:
        return self._shared.search(query, limit)

    def add(self, facts: Sequence[Fact]) -> list[Fact]:
        return self._shared.add([self._signed(fact) for fact in facts], self._claim.lease)

    def search(self, query: str, limit: int, *, history: bool = False) -> list[Fact]:
        found = in_turns(store.search(query, limit, history=history) for store in (self._drafts, self._shared))
        return list({fact.id: fact for fact in found}.values())[:limit]

    def history(self, entity: str, attribute: str) -> list[Fact]:
        both = [*self._shared.history(entity, attribute), *self._drafts.history(entity, attribute)]
        return sorted(both, key=lambda fact: fact.at)

    def get(self, id: str) -> Fact | None:
        return self._drafts.get(id) or self._shared.get(id)

    def __iter__(self) -> Iterator[Fact]:
        return iter({fact.id: fact for fact in chain(self._shared, self._drafts)}.values())

    def _signed(self, fact: Fact) -> Fact:
        """Mask the secrets in a fact, and say which work it comes from."""
        run, workstream, mask = self._claim.lease.run, self._claim.spec.id, self._mask
        fields = fact.model_dump(exclude={"text"}) | {
            "source": mask(fact.source) or f"{run}/{workstream}",
            "entity": mask(fact.entity),
            "attribute": mask(fact.attribute),
            "entities": list(map(mask, fact.entities)),
        }
        return Fact.of(
            mask(fact.text), **fields | {"run": run, "workstream": workstream, "backend": self._claim.backend}
        )
