"""The facts that an attempt knows: those of its namespace, and those that its workstream has learned.

What it stores is pending, and only this workstream sees it, until the ledger marks the workstream done.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain

from inspan_core.facts.fact import Fact
from inspan_core.facts.fact_store import FactStore
from inspan_core.ledger.lease import Lease
from inspan_core.run import namespaces
from inspan_worker.memory.retrieval import in_turns
from inspan_worker.process.masker import Masker

_shared_store = lru_cache(16)(FactStore)
"""A worker's attempts share one index of a namespace."""


class AttemptFacts:
    def __init__(self, lease: Lease, backend: str, namespace: str, embeddings: str, masker: Masker) -> None:
        self._lease = lease
        self._backend = backend
        self._masker = masker
        self.established = _shared_store(lease.ledger, namespace, embeddings)
        self._pending = FactStore(lease.ledger, namespaces.of_pending_facts(lease.run, lease.id), embeddings)

    def add(self, facts: Sequence[Fact]) -> list[Fact]:
        return self.established.add([self._with_origin(fact) for fact in facts], self._lease)

    def search(self, query: str, limit: int, *, history: bool = False) -> list[Fact]:
        found = in_turns(store.search(query, limit, history=history) for store in (self._pending, self.established))
        return list({fact.id: fact for fact in found}.values())[:limit]

    def history(self, entity: str, attribute: str) -> list[Fact]:
        both = [*self.established.history(entity, attribute), *self._pending.history(entity, attribute)]
        return sorted(both, key=Fact.place_in_time)

    def get(self, id: str) -> Fact | None:
        return self._pending.get(id) or self.established.get(id)

    def __iter__(self) -> Iterator[Fact]:
        return iter({fact.id: fact for fact in chain(self.established, self._pending)}.values())

    def _with_origin(self, fact: Fact) -> Fact:
        """Mask the secrets in a fact, and say which work it comes from."""
        run, workstream, mask = self._lease.run, self._lease.id, self._masker.mask
        fields = fact.model_dump(exclude={"text"}) | {
            "source": mask(fact.source) or f"{run}/{workstream}",
            "entity": mask(fact.entity),
            "attribute": mask(fact.attribute),
            "entities": [mask(name) for name in fact.entities],
            "run": run,
            "workstream": workstream,
            "backend": self._backend,
        }
        return Fact.of(mask(fact.text), **fields)
