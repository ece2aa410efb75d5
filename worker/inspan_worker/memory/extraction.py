"""One model call: from a chunk of passages to facts with their dates and entities."""

import asyncio
import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from pydantic import BaseModel, Field

from inspan_core.facts import tense
from inspan_core.facts.fact import Fact, Name, moment
from inspan_worker.memory.known_facts import KnownFacts
from inspan_worker.memory.memory_model import MemoryModel, prompt
from inspan_worker.memory.text_values import Extracted

MOST_KNOWN_NAMES = 40


class Statement(BaseModel):
    text: str = Field(max_length=4000)
    date: str | None = None
    entity: Name | None = None
    attribute: Name | None = None
    is_current: bool | None = None
    entities: list[Name] = Field(default=[], max_length=100)
    confidence: float = Field(default=1, ge=0, le=1)


class Extraction(BaseModel):
    facts: list[Statement]
    summary: str = ""


class ChunkFacts(NamedTuple):
    facts: list[Extracted]
    summary: str


async def read(model: MemoryModel, known: KnownFacts, chunk: Sequence[Fact]) -> ChunkFacts:
    text = "\n\n".join(passage.text for passage in chunk)
    # A fact supersedes another only under the same names, so the model is shown those that are in use.
    related = await asyncio.to_thread(known.search, text, 5 * MOST_KNOWN_NAMES)
    names = list(dict.fromkeys(f"{fact.entity} / {fact.attribute}" for fact in related if fact.attribute))
    listed = "\n".join(names[:MOST_KNOWN_NAMES]) or "(none)"
    message = prompt("extract-chunk", source=chunk[0].source, date=chunk[0].at.date(), known=listed, text=text)
    found = await model.structured(prompt("extract"), message, Extraction)
    facts = [_extracted(statement, chunk) for statement in found.facts if statement.text.strip()]
    return ChunkFacts(facts, found.summary)


def _extracted(statement: Statement, chunk: Sequence[Fact]) -> Extracted:
    words = _words(statement.text)
    passage = max(chunk, key=lambda passage: len(words & _words(passage.text)))
    date = _date(statement.date or "", passage.at)
    fact = Fact.of(
        statement.text.strip(),
        source=passage.source,
        at=date or passage.at,
        confidence=statement.confidence,
        entity=statement.entity,
        attribute=statement.attribute if statement.entity else None,
        entities=statement.entities,
        passage=passage.id,
    )
    is_current = statement.is_current
    if is_current is None:
        is_current = tense.is_current(fact.text)
    if is_current is False and fact.at.date() == passage.at.date():  # that is when it was reported, not when it held
        date = None
    return Extracted(fact, date is not None, is_current)


def _date(given: str, written: datetime) -> datetime | None:
    """A fact is no newer than its text. A plan that was dated by its deadline would outrank every change to it."""
    whole = given + {4: "-01-01", 7: "-01"}.get(len(given), "")
    try:
        return min(moment(whole), written)
    except ValueError:
        return None


def _words(text: str) -> set[str]:
    """Each character of a script without spaces counts as a word."""
    return set(re.findall(r"[\u0e00-\U0003ffff]|[^\W\u0e00-\U0003ffff]+", text.casefold()))
