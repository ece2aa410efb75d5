"""What kind of question this is, and the facts that such a question needs. Neither takes a model call."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from inspan_core.facts.fact import Fact
from inspan_core.facts.fact_store import FactStore
from inspan_worker.memory.known_facts import KnownFacts, summary

MOST_QUESTION_CHARACTERS = 8000
NARROW, WIDE = 20, 300
EVIDENCE_BYTES, WIDE_EVIDENCE_BYTES = 40_000, 80_000
MOST_ENTITIES = 5
MOST_RECALLED = 200
LEAST_LINE_BYTES = 32
"""A fact's id and date alone take more."""

INTENTS = {
    "counting": r"how (many|often)|number of|count|list|all (the|of)|every|total|sum|average",
    "time": r"when|before|after|since|until|first|last|earl(y|ier|iest)|late(r|st)|previous(ly)?|original(ly)?|now"
    r"|current(ly)?|still|ago|chang\w+|histor\w+|trend\w*|order|how long|used to|over time|gr[eo]w\w*",
    "sources": r"sources?|according|(dis)?agree\w*|contradict\w*|conflict\w*|compar\w+|differ\w*|both|between|versus",
    "memory": r"(have|did) you learn\w*|your memory|(facts|sources|topics|entities) (do|have|did) you",
}


@dataclass(frozen=True)
class Evidence:
    intents: frozenset[str]
    facts: list[Fact]
    is_cut: bool
    """Whether more was found than fits."""
    about_memory: str = ""


def intents_of(question: str) -> frozenset[str]:
    """A question can have several, and a plain one has none."""
    return frozenset(name for name, cue in INTENTS.items() if re.search(rf"\b({cue})\b", question, re.IGNORECASE))


def gather(known: KnownFacts, question: str) -> Evidence:
    intents = intents_of(question)
    is_wide = bool(intents & {"counting", "sources"})
    found = mixed(known.search(question, WIDE, history=True))[: WIDE if is_wide else NARROW]
    if "sources" in intents:
        found = in_turns(_grouped(found, "source"))
    about = [known.search(name, NARROW // 2, history=True) for name in _entities(question, found)]
    found = list(_with_successions(known, in_turns([found, in_turns(about)]), whole="time" in intents))
    if "counting" in intents:  # passages are long, and say again what is to be counted
        found.sort(key=lambda fact: fact.kind == "passage")
    distinct = list({fact.id: fact for fact in found}.values())
    facts = within(distinct, WIDE_EVIDENCE_BYTES if is_wide else EVIDENCE_BYTES)
    if "time" in intents:
        facts.sort(key=Fact.place_in_time)
    about_memory = json.dumps(summary(known), ensure_ascii=False) if "memory" in intents else ""
    return Evidence(intents, facts, len(facts) < len(distinct) or len(distinct) >= WIDE, about_memory)


def notes(store: FactStore, task: str, room: int, told: Collection[str]) -> list[Fact]:
    """Return all that holds if it fits a number of bytes, and else what bears on the task. The best come first.

    A trap seldom shares a word with the task that walks into it. `told` has the texts to leave out.
    """
    if not store:
        return []
    relevant = [fact for fact in mixed(store.search(task, MOST_RECALLED)) if fact.text not in told]
    more_than_fit = room // LEAST_LINE_BYTES + 1
    holding = [fact for fact in store.holding(more_than_fit + len(told)) if fact.text not in told]
    if len(within(holding, room)) < len(holding):
        return within(relevant, room)
    return within({fact.id: fact for fact in [*relevant, *holding]}.values(), room)


def in_turns(lists: Iterable[Sequence[Fact]]) -> list[Fact]:
    return [fact for fact in chain.from_iterable(zip_longest(*lists)) if fact]


def mixed(found: Iterable[Fact]) -> list[Fact]:
    """Take facts and passages in turns. The passages of one text lift each other, and would crowd the facts out."""
    return in_turns(_grouped(found, "kind"))


def within(facts: Iterable[Fact], room: int) -> list[Fact]:
    """Return the first facts whose lines fit a number of bytes. One that is too long leaves its room to the next."""
    kept = []
    for fact in facts:
        if (size := len(str(fact).encode()) + 1) <= room:
            kept.append(fact)
            room -= size
    return kept


def _entities(question: str, found: Sequence[Fact]) -> list[str]:
    """Return the entities that the question names, then those that its best facts lead to."""
    names = list(dict.fromkeys(name for fact in found for name in (fact.entity, *fact.entities) if name))
    named = [name for name in names if re.search(rf"\b{re.escape(name)}\b", question, re.IGNORECASE)]
    next_to_them = (name for fact in found[:2] for name in (fact.entity, *fact.entities) if name)
    return list(dict.fromkeys([*named, *next_to_them]))[:MOST_ENTITIES]


def _with_successions(known: KnownFacts, found: Iterable[Fact], *, whole: bool) -> Iterator[Fact]:
    """A value that was superseded never comes without the one that holds now."""
    for fact in found:
        yield fact
        if fact.attribute and (whole or fact.superseded_by):
            yield from known.history(fact.entity, fact.attribute)[-NARROW if whole else -1 :]
        elif fact.superseded_by and (successor := known.get(fact.superseded_by)):
            yield successor


def _grouped(facts: Iterable[Fact], field: str) -> Iterable[list[Fact]]:
    groups: dict[str, list[Fact]] = {}
    for fact in facts:
        groups.setdefault(getattr(fact, field), []).append(fact)
    return groups.values()
