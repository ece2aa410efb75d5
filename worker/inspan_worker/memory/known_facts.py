"""What learning needs of the place where facts are kept. Every method blocks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from inspan_core.facts.fact import Fact

MOST_NAMES = 20


class KnownFacts(Protocol):
    """A FactStore, or what an attempt sees of one."""

    def add(self, facts: Sequence[Fact]) -> list[Fact]: ...

    def search(self, query: str, limit: int, *, history: bool = False) -> list[Fact]: ...

    def history(self, entity: str, attribute: str) -> list[Fact]: ...

    def get(self, id: str) -> Fact | None: ...

    def __iter__(self) -> Iterator[Fact]: ...


def summary(known: KnownFacts) -> dict[str, Any]:
    """Count the known facts, with the commonest entities and sources."""
    everything = list(known)
    facts = [fact for fact in everything if fact.kind == "fact"]
    entities = Counter(name for fact in facts for name in {fact.entity, *fact.entities} if name)
    sources = Counter(fact.source for fact in everything if fact.source)
    return {
        "facts": len(facts),
        "superseded": sum(bool(fact.superseded_by) for fact in facts),
        "passages": len(everything) - len(facts),
        "entities": len(entities),
        "sources": len(sources),
        "top_entities": dict(entities.most_common(MOST_NAMES)),
        "top_sources": dict(sources.most_common(MOST_NAMES)),
    }
