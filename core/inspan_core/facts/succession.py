"""Which fact supersedes which. Every reader works it out alike, so writers need not agree on an order."""

import bisect
import re
import unicodedata
from collections.abc import Mapping
from typing import Any, NamedTuple


class Link(NamedTuple):
    topic: str
    place_in_time: tuple[bool, str]
    """As that of a Fact."""
    passage: str


class Succession:
    def __init__(self) -> None:
        self._links: dict[str, Link] = {}
        self._topics: dict[str, list[str]] = {}
        self._drawn_from: dict[str, list[str]] = {}

    def add(self, fact: Mapping[str, Any]) -> None:
        """Of two facts with one time, the one that is added later is the newer."""
        if "attribute" not in fact:
            return
        id, is_former = fact["id"], fact.get("former", False)
        passage = "" if is_former else fact.get("passage", "")  # one that tells of the past is not outdated by it
        link = self._links[id] = Link(topic_of(fact["entity"], fact["attribute"]), (not is_former, fact["at"]), passage)
        bisect.insort(self._topics.setdefault(link.topic, []), id, key=lambda id: self._links[id].place_in_time)
        self._drawn_from.setdefault(link.passage, []).append(id)

    def remove(self, id: str) -> None:
        if link := self._links.pop(id, None):
            for groups, name in ((self._topics, link.topic), (self._drawn_from, link.passage)):
                groups[name].remove(id)
                if not groups[name]:
                    del groups[name]

    def history(self, entity: str, attribute: str) -> list[str]:
        """Return ids, oldest first."""
        return self._topics.get(topic_of(entity, attribute), [])

    def successor(self, id: str) -> str | None:
        """Return the fact that holds in place of this one, or of one that was drawn from this passage."""
        for stated in [id] if id in self._links else self._drawn_from.get(id, ()):
            latest = self._topics[self._links[stated].topic][-1]
            if id not in (latest, self._links[latest].passage):
                return latest
        return None


def topic_of(entity: str, attribute: str) -> str:
    names = (unicodedata.normalize("NFKC", name).casefold() for name in (entity, attribute))
    return "\n".join(re.sub(r"[\s_-]+", " ", name).strip().rstrip(".") for name in names)
