"""Learning from text and answering from what was learned, the same way whichever backend an agent runs on."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime

from inspan_core.errors import InputError, suggest
from inspan_core.facts.fact import Fact
from inspan_worker.backends.protocol import AgentError
from inspan_worker.memory import answering, extraction, fact_check, passages, retrieval
from inspan_worker.memory.answering import Answer
from inspan_worker.memory.fact_check import FactCheck
from inspan_worker.memory.known_facts import KnownFacts
from inspan_worker.memory.memory_model import MemoryModel
from inspan_worker.memory.text_values import TextValues

MOST_CONTENT_CHARACTERS = 2_000_000
CALLS_AT_ONCE = 4
ANSWER_MODES = ("single-shot", "agentic")


@dataclass(frozen=True)
class Learned:
    facts_extracted: int
    facts_stored: int
    """The distinct ones among them."""
    passages_stored: int
    content_summary: str

    def __str__(self) -> str:
        return f"Facts stored: {self.facts_stored}. Passages: {self.passages_stored}. {self.content_summary}".strip()


class LearningAgent:
    def __init__(self, known: KnownFacts, model: MemoryModel, mask: Callable[[str], str] = str) -> None:
        """`mask` hides secrets. It sees a whole text, since a secret may lie across two passages."""
        self.known = known
        self._mask = mask
        self._model = model

    async def learn(
        self,
        content: str,
        source: str | None = None,
        at: date | str | None = None,
        progress: Callable[[int, int], object] = lambda done, chunks: None,
    ) -> Learned:
        """Store a text's passages, and then the facts that the model finds in each chunk of them."""
        stored = await asyncio.to_thread(self._keep, content, source, at)
        chunks, turns = passages.chunks(stored), asyncio.Semaphore(CALLS_AT_ONCE)

        async def read(chunk: list[Fact]) -> extraction.ChunkFacts:
            async with turns:
                return await extraction.read(self._model, self.known, chunk)

        tasks = [asyncio.create_task(read(chunk)) for chunk in chunks]
        facts: list[Fact] = []
        summaries: list[str] = []
        values = TextValues()
        try:
            for task in tasks:  # in the text's order, so that what it says later supersedes what it said before
                progress(len(summaries), len(chunks))
                extracted = await task
                await asyncio.to_thread(self.known.add, values.settle(extracted.facts))
                facts += [found.fact for found in extracted.facts]
                summaries.append(extracted.summary)
        except AgentError as error:
            kept = f"The whole text is stored, with the facts of {len(summaries)} of its {len(chunks)} chunks."
            message = f"{error}\n{kept} Learn it again for the rest: nothing is stored twice."
            raise AgentError(
                message, error.kind, retry_after_s=error.retry_after_s, cause=error.cause, whose=error.whose
            ) from error
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        progress(len(chunks), len(chunks))
        return Learned(len(facts), len({fact.id for fact in facts}), len(stored), " ".join(summaries)[:2000].strip())

    async def answer(self, question: str, mode: str = "single-shot") -> Answer:
        """In the `agentic` mode the model may search for more than it is first shown."""
        if mode not in ANSWER_MODES:
            raise InputError(f"There is no answer_mode {mode!r}. {suggest(mode, ANSWER_MODES)}")
        _check(question, "question", retrieval.MOST_QUESTION_CHARACTERS)
        evidence = await asyncio.to_thread(retrieval.gather, self.known, question)
        return await answering.answer(self._model, question, evidence, self.known if mode == "agentic" else None)

    async def verify(self, statement: str) -> FactCheck:
        _check(statement, "statement", retrieval.MOST_QUESTION_CHARACTERS)
        evidence = await asyncio.to_thread(retrieval.gather, self.known, statement)
        return await fact_check.judge(self._model, statement, evidence.facts)

    def _keep(self, content: str, source: str | None, at: date | str | None) -> list[Fact]:
        _check(content, "text to learn", MOST_CONTENT_CHARACTERS)
        origin = {"source": source or "learned text", "at": at or datetime.now(UTC)}
        pieces = [Fact.of(text, kind="passage", **origin) for text in passages.split(self._mask(content))]
        stored = self.known.add(pieces)
        # A duplicate comes back with its latest origin, which may not be this.
        return [fact.model_copy(update={"source": pieces[0].source, "at": pieces[0].at}) for fact in stored]


def _check(text: str, what: str, most_characters: int) -> None:
    if not text.strip():
        raise InputError(f"The {what} is empty.")
    if len(text) > most_characters:
        raise InputError(f"The {what} has over {most_characters:,} characters. Split it.")
