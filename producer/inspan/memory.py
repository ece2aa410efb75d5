"""The fleet's facts, as a producer sees them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Self, TextIO

from inspan.fleet import Fleet
from inspan_core.errors import InputError
from inspan_core.facts import jsonl
from inspan_core.facts.fact import Fact
from inspan_core.facts.fact_store import FactStore
from inspan_core.git.git import is_in_repository
from inspan_core.ledger.ledger import Ledger
from inspan_core.run import namespaces


class Memory:
    """The facts of one namespace, in the Redis that `Fleet(url, home=home)` uses. Nothing here calls a model.

    >>> memory = Memory("payments")
    >>> fact = memory.add("The ledger listens on port 7400.", source="runbook.md", entity="ledger", attribute="port")
    >>> memory.search("which port does the ledger use?") == [fact]
    True

    The first search reads the whole namespace into this object, and later ones only what is new. So keep it.
    """

    def __init__(
        self, namespace: str = namespaces.DEFAULT, url: str | None = None, *, home: str | os.PathLike[str] | None = None
    ) -> None:
        if problem := namespaces.problem(namespace):
            raise InputError(f"{problem}.")
        self.namespace = namespace
        self.fleet = Fleet(url, home=home)

    @classmethod
    def of_repository(
        cls, repo: str | os.PathLike[str] = ".", url: str | None = None, *, home: str | os.PathLike[str] | None = None
    ) -> Self:
        """Return the memory that workstreams in a repository share, unless their job names another."""
        from inspan.submit.repository import open_repository

        return cls(namespaces.of_repository(open_repository(os.fspath(repo)).source), url, home=home)

    @classmethod
    def here(cls, namespace: str | None = None) -> Self:
        """Return the named memory; else that of the repository around the current directory, or the default one."""
        if namespace is not None:
            return cls(namespace)
        return cls.of_repository() if is_in_repository(Path.cwd()) else cls()

    @cached_property
    def store(self) -> FactStore:
        return FactStore(self._connect(), self.namespace, self.fleet.settings.embeddings)

    def add(
        self,
        text: str,
        source: str | os.PathLike[str] | None = None,
        at: date | str | None = None,
        *,
        confidence: float = 1,
        entity: str | None = None,
        attribute: str | None = None,
        entities: Sequence[str] = (),
    ) -> Fact:
        """Store a fact, or merge it with its duplicate. `at` is when it became true: by default, now."""
        about = {"entity": entity, "attribute": attribute, "entities": entities}
        fact = Fact.of(text, source=source and os.fspath(source), at=at, confidence=confidence, **about)
        return self.store.add([fact])[0]

    def search(self, query: str, limit: int = 10, *, history: bool = False) -> list[Fact]:
        """Return the facts that bear on a query, best first. `history` includes those that are superseded."""
        if limit < 0:
            raise InputError(f"The limit is {limit}. Ask for a number of facts, such as 10.")
        return self.store.search(query, limit, history=history)

    def history(self, entity: str, attribute: str) -> list[Fact]:
        """Return each value that an attribute has had, oldest first."""
        return self.store.history(entity, attribute)

    def get(self, id: str) -> Fact | None:
        return self.store.get(id)

    def forget(self, *facts: Fact | str) -> list[str]:
        """Remove facts, with the passages that they were drawn from. Return the ids of all that was removed."""
        return self.store.forget([fact.id if isinstance(fact, Fact) else fact for fact in facts])

    def export_to(self, file: TextIO | str | os.PathLike[str]) -> int:
        """Write every fact as JSON Lines, and return how many."""
        lines = [f"{fact.to_json()}\n" for fact in self]
        if isinstance(file, str | os.PathLike):
            Path(file).write_text("".join(lines), encoding="utf-8")
        else:
            file.writelines(lines)
        return len(lines)

    def import_from(self, file: Iterable[str] | str | os.PathLike[str]) -> int:
        """Add the facts of a JSON Lines file, and return how many. If any line is wrong, none is added."""
        return len(self.store.add(jsonl.read(file)))

    def __len__(self) -> int:
        return len(self.store)

    def __iter__(self) -> Iterator[Fact]:
        return iter(self.store)

    def __repr__(self) -> str:
        return f"Memory({self.namespace!r})"

    def _connect(self) -> Ledger:
        return self.fleet.ledger
