"""One reader's copy of a namespace. Each entry of the log takes the next slot, and no slot is used twice."""

import os
from array import array
from collections.abc import Mapping
from itertools import islice
from typing import Any

import pydantic_core

from inspan_core.facts import ranking
from inspan_core.facts.embedder import Embedder
from inspan_core.facts.fact import Fact
from inspan_core.facts.fact_file import FactFile
from inspan_core.facts.ranking import NOBODY
from inspan_core.facts.succession import Succession
from inspan_core.facts.words import Words

CANDIDATES, CANDIDATES_TO_FUSE = 100, 200
MOST_QUERY_CHARACTERS = 8000


class Index:
    def __init__(self, embedder: Embedder | None) -> None:
        self.pid = os.getpid()
        """A forked process cannot use its parent's index: they would share its file, and not its threads."""
        self._records = FactFile()
        self._slots: dict[str, int] = {}
        self._before, self._after = array("i"), array("i")
        self._latest: tuple[int, Any] = NOBODY, None
        self._succession = Succession()
        self._words = Words()
        self._vectors = None
        if embedder:
            from inspan_core.facts.vectors import Vectors

            self._vectors = Vectors(embedder)

    def __len__(self) -> int:
        return len(self._slots)

    def apply(self, entry: Mapping[bytes, bytes]) -> None:
        """Take in one entry of the log. One of a kind that only a later version knows is passed over."""
        if b"forget" in entry:
            self._remove(entry[b"forget"].decode())
        elif b"fact" in entry:
            fact, slot = pydantic_core.from_json(entry[b"fact"], cache_strings="keys"), len(self._records)
            self._remove(fact["id"])
            self._records.append(entry[b"fact"])
            self._slots[fact["id"]] = slot
            self._link(slot, fact)
            self._succession.add(fact)
            about = (fact.get("entity", ""), fact.get("attribute", ""), *fact.get("entities", ()))
            self._words.add(slot, " ".join([fact["text"], *about]), fact["at"])
            if self._vectors:
                self._vectors.append(entry.get(self._vectors.field))

    def search(self, query: str, limit: int, *, history: bool) -> list[Fact]:
        """Without `history`, a superseded fact gives its place to the one that holds now."""
        query = query[:MOST_QUERY_CHARACTERS].encode(errors="replace").decode()
        if not query.strip() or not self._slots:
            return []
        candidates = min(max(CANDIDATES_TO_FUSE if self._vectors else CANDIDATES, 3 * limit), len(self._records))
        scores: ranking.Scores = self._words.search(query, candidates)
        if self._vectors:
            scores = ranking.fuse(scores, self._vectors.search(query, candidates, scores))
        scores = ranking.lend(scores, self._before, self._after)
        found: dict[str, Fact] = {}
        for slot in sorted(scores, key=scores.__getitem__, reverse=True):
            if len(found) == limit:
                break
            fact = self._fact(slot)
            if fact.superseded_by and not history:
                fact = self[fact.superseded_by]
            found.setdefault(fact.id, fact)
        return list(found.values())

    def history(self, entity: str, attribute: str) -> list[Fact]:
        return [self[id] for id in self._succession.history(entity, attribute)]

    def get(self, id: str) -> Fact | None:
        return self[id] if id in self._slots else None

    def facts(self) -> list[Fact]:
        return [self._fact(slot) for slot in self._slots.values()]

    def holding(self, limit: int) -> list[Fact]:
        ids = (id for id in self._slots if not self._succession.successor(id))
        return [self[id] for id in islice(ids, limit)]

    def __getitem__(self, id: str) -> Fact:
        return self._fact(self._slots[id])

    def _fact(self, slot: int) -> Fact:
        fact = Fact.model_validate_json(self._records[slot])
        successor = self._succession.successor(fact.id)
        return fact.model_copy(update={"superseded_by": successor}) if successor else fact

    def _link(self, slot: int, fact: Mapping[str, Any]) -> None:
        """Neighbours are parts of one text: stored one after the other, with one source, time and kind."""
        text = (fact["source"], fact["at"], fact.get("kind")) if "source" in fact else None
        latest, its_text = self._latest
        before = latest if text and text == its_text else NOBODY
        self._before.append(before)
        self._after.append(NOBODY)
        if before != NOBODY:
            self._after[before] = slot
        self._latest = slot, text

    def _remove(self, id: str) -> None:
        if (slot := self._slots.pop(id, None)) is None:
            return
        self._records.erase(slot)
        before, after = self._before[slot], self._after[slot]
        if before != NOBODY:
            self._after[before] = after
        if after != NOBODY:
            self._before[after] = before
        if self._latest[0] == slot:
            self._latest = before, self._latest[1]
        self._succession.remove(id)
        self._words.remove(slot)
        if self._vectors:
            self._vectors.remove(slot)
