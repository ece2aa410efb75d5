"""The facts of one namespace. Any number of threads and processes may read and write it at once."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from inspan_core.errors import UnfitError
from inspan_core.facts.embedder import load_embedder
from inspan_core.facts.fact import Fact
from inspan_core.ledger.lease import Lease
from inspan_core.ledger.ledger import Ledger, key

if TYPE_CHECKING:
    from inspan_core.facts.index import Index

WRITE_BATCH = 250
READ_BATCH = 2000
"""Redis is the fleet's broker too, so no call may hold it for more than a few milliseconds."""


class FactStore:
    def __init__(self, ledger: Ledger, namespace: str, embeddings: str) -> None:
        self.namespace = namespace
        self._ledger = ledger
        self._embeddings = embeddings
        self._log, self._ids = key("facts", "log", namespace), key("facts", "ids", namespace)
        self._index: Index | None = None
        self._cursor = b"0"
        self._reading = threading.Lock()

    def __len__(self) -> int:
        return int(self._ledger.redis.hlen(self._ids))

    def add(self, facts: Sequence[Fact], lease: Lease | None = None) -> list[Fact]:
        """Return the facts as they stand once duplicates are merged. Under a lease they are pending."""
        write = lease.write if lease else self._ledger.call
        stored: list[str] = []
        for start in range(0, len(facts), WRITE_BATCH):
            embedder = load_embedder(self._embeddings)
            pairs = [
                (fact.to_json().encode(), embedder.embed(fact.text) if embedder else b"")
                for fact in facts[start : start + WRITE_BATCH]
            ]
            parts = (part for pair in pairs for part in pair)
            if not (batch := write("remember", *parts, namespace=self.namespace, embedder=embedder and embedder.name)):
                raise UnfitError(
                    f"Redis is full: {len(stored)} of {len(facts)} facts were stored.",
                    "Run `inspan prune`, or raise its maxmemory.",
                )
            stored += batch
        return list(map(Fact.model_validate_json, stored))

    def forget(self, ids: Sequence[str]) -> list[str]:
        """Return the ids of what was there to forget."""
        batches = (list(ids[start : start + WRITE_BATCH]) for start in range(0, len(ids), WRITE_BATCH))
        return [id for batch in batches for id in self._ledger.call("forget", namespace=self.namespace, ids=batch)]

    def clear(self) -> None:
        self._ledger.call("clear_facts", namespace=self.namespace)

    def search(self, query: str, limit: int, *, history: bool = False) -> list[Fact]:
        if self._needs_no_index():
            return []
        with self._current() as index:
            return index.search(query, limit, history=history)

    def holding(self, limit: int) -> list[Fact]:
        """Return the first facts that are not superseded, in the order of storing."""
        if self._needs_no_index():
            return []
        with self._current() as index:
            return index.holding(limit)

    def history(self, entity: str, attribute: str) -> list[Fact]:
        with self._current() as index:
            return index.history(entity, attribute)

    def get(self, id: str) -> Fact | None:
        with self._current() as index:
            return index.get(id)

    def __iter__(self) -> Iterator[Fact]:
        """Yield every fact, superseded or not, in the order of storing."""
        with self._current() as index:
            return iter(index.facts())

    def _needs_no_index(self) -> bool:
        """An empty namespace is not worth the import of tantivy."""
        return self._index is None and not len(self)

    @contextmanager
    def _current(self) -> Iterator["Index"]:
        """Yield the index, with every write that Redis has acknowledged."""
        with self._reading:
            # Whatever interrupts the reading leaves no index behind, which is better than half of one.
            index, self._index = self._index, None
            if index is None or index.pid != os.getpid() or not self._follow(index):
                from inspan_core.facts.index import Index

                index, self._cursor = Index(load_embedder(self._embeddings)), b"0"
                self._follow(index)
            self._index = index
            yield index

    def _follow(self, index: "Index") -> bool:
        """Read to the end of the log. Return False if the index holds what Redis has lost, or has been told to drop."""
        while True:
            # No transaction, which a full Redis would refuse. The count is trusted only if it stood still.
            reading = self._ledger.redis.pipeline(transaction=False).hlen(self._ids)
            reading.xrange(self._log, b"(" + self._cursor, count=READ_BATCH).hlen(self._ids)
            count, entries, count_after = reading.execute()
            for entry, fields in entries:
                index.apply(fields)
                self._cursor = entry
            if len(entries) < READ_BATCH:
                return bool(count == len(index) or count != count_after)
