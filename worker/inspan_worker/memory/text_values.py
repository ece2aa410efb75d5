"""The values that one text gives. One that it does not place in time never supersedes one that it does."""

from collections.abc import Sequence
from typing import NamedTuple

from inspan_core.facts.fact import Fact
from inspan_core.facts.succession import topic_of


class Extracted(NamedTuple):
    fact: Fact
    is_dated: bool
    """Whether the text gives its date. If not, it has the date of the text."""
    is_current: bool | None
    """Whether the text says that it holds, or that it has ended."""

    @property
    def may_hold(self) -> bool:
        """Whether the text gives a reason to take it for the value that holds."""
        if self.is_current is None:
            return self.is_dated
        return self.is_current


class TextValues:
    def __init__(self) -> None:
        self._placed: dict[str, dict[str, Fact]] = {}
        """By topic and id, the facts that may hold."""
        self._unplaced: dict[str, list[Fact]] = {}
        """By topic, the facts with no date that hold only as long as the text has no other."""

    def settle(self, chunk: Sequence[Extracted]) -> list[Fact]:
        """Return the facts to store: those of earlier chunks that this one shows to be former, and then its own."""
        corrected: list[Fact] = []
        for extracted in chunk:
            fact = extracted.fact
            if fact.attribute and extracted.may_hold:
                topic = topic_of(fact.entity, fact.attribute)
                self._placed.setdefault(topic, {})[fact.id] = fact
                corrected += map(_as_former, self._unplaced.pop(topic, []))
        return corrected + [self._settled(extracted) for extracted in chunk]

    def _settled(self, extracted: Extracted) -> Fact:
        fact = extracted.fact
        if not fact.attribute or extracted.is_dated or extracted.is_current:
            return fact
        topic = topic_of(fact.entity, fact.attribute)
        placed = self._placed.get(topic, {})
        if fact.id in placed:  # the text says it twice, and once with no date
            return placed[fact.id]
        if placed or extracted.is_current is False:
            return _as_former(fact)
        self._unplaced.setdefault(topic, []).append(fact)
        return fact


def _as_former(fact: Fact) -> Fact:
    return fact.model_copy(update={"former": True})
