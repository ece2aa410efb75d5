"""From a question and its evidence to an answer whose sums and citations are checked."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime

from inspan_core.facts.fact import Fact
from inspan_worker.backends.protocol import AgentError, AgentTool
from inspan_worker.memory import arithmetic, tool_texts
from inspan_worker.memory.known_facts import KnownFacts
from inspan_worker.memory.memory_model import MemoryModel, prompt
from inspan_worker.memory.retrieval import Evidence

UNKNOWN = re.compile(r"\W*I (do not|don.t) know", re.IGNORECASE)
ID = re.compile(r"\b[0-9a-f]{16}\b")
CITATION = re.compile(r" ?\[([0-9a-f]{16}(?:, ?[0-9a-f]{16})*)\]")


@dataclass(frozen=True)
class Answer:
    text: str
    facts: list[Fact] = field(default_factory=list)
    """What it cites. `[1]` in the text is the first."""

    @property
    def is_known(self) -> bool:
        return not UNKNOWN.match(self.text)

    def __str__(self) -> str:
        cited = "\n".join(f"{number}. {_excerpt(fact)}" for number, fact in enumerate(self.facts, 1))
        if not cited and not self.is_known:
            return self.text
        return f"{self.text}\n\n{cited or prompt('uncited')}"


async def answer(model: MemoryModel, question: str, evidence: Evidence, searchable: KnownFacts | None) -> Answer:
    if not (evidence.facts or evidence.about_memory or searchable is not None):
        return Answer(prompt("unknown"))
    shown = {fact.id: fact for fact in evidence.facts}
    instructions = "\n\n".join([prompt("answer"), *(prompt(f"intent-{name}") for name in sorted(evidence.intents))])
    lines = [*map(str, evidence.facts), evidence.about_memory, prompt("cut") if evidence.is_cut else ""]
    message = prompt("question", today=datetime.now(UTC).date(), facts="\n".join(lines).strip(), question=question)
    reply = await _ask(model, instructions, message, [] if searchable is None else [_searching(searchable, shown)])
    try:
        text = arithmetic.work_out(reply)
    except ValueError as error:
        again = prompt("recalculate", message=message, reply=reply, problem=error)
        try:
            text = arithmetic.work_out(await _ask(model, instructions, again, []))
        except ValueError as error:
            raise AgentError(f"The model's calculation is wrong, even after a repair: {error}") from None
    return _with_citations(text, shown)


async def _ask(model: MemoryModel, instructions: str, message: str, tools: list[AgentTool]) -> str:
    done = await model.text(instructions, message, tools)
    if done.finish_reason != "stop" or not done.answer.strip():
        raise AgentError(f"The model did not finish its answer ({done.finish_reason}). Ask a narrower question.")
    return done.answer.strip()


def _searching(known: KnownFacts, shown: dict[str, Fact]) -> AgentTool:
    def search_memory(query: str, limit: int = 10) -> str:
        found = known.search(query, limit, history=True)
        shown.update((fact.id, fact) for fact in found)
        return tool_texts.listed(found)

    return tool_texts.described("search_memory", search_memory)


def _with_citations(text: str, shown: dict[str, Fact]) -> Answer:
    """Number the citations, and drop those of facts that the model was never shown."""
    numbers: dict[str, int] = {}

    def numbered(citation: re.Match[str]) -> str:
        ids = [id for id in ID.findall(citation[1]) if id in shown]
        return "".join(f" [{numbers.setdefault(id, len(numbers) + 1)}]" for id in ids)

    return Answer(CITATION.sub(numbered, text), [shown[id] for id in numbers])


def _excerpt(fact: Fact) -> Fact:
    text = " ".join(fact.text.split())
    return fact.model_copy(update={"text": text if len(text) <= 200 else f"{text[:200]}..."})
