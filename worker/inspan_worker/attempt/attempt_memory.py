"""What an attempt is told of the fleet's facts, and how it adds to them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property
from pathlib import Path

from inspan_core.facts.fact import Fact
from inspan_core.run.reason import Reason
from inspan_worker.attempt.attempt_facts import AttemptFacts
from inspan_worker.attempt.attempt_log import FACT_NOT_STORED, MOST_FACT_CHARACTERS, MOST_FACTS, AttemptLog
from inspan_worker.attempt.limits import Limits, no_price
from inspan_worker.backends.protocol import AgentError, AgentTool, Setup, Usage
from inspan_worker.backends.tools import ToolError
from inspan_worker.files import read_regular
from inspan_worker.memory import retrieval
from inspan_worker.memory.learning_agent import LearningAgent
from inspan_worker.memory.learning_tools import LearningTools
from inspan_worker.memory.memory_model import MemoryModel, prompt
from inspan_worker.process.masker import Masker

BYTES_PER_TOKEN = 3
"""Fewer than English has, so that the allowance is kept for code and other languages too."""


class AttemptMemory:
    def __init__(
        self,
        facts: AttemptFacts,
        backend: str,
        reader: AbstractContextManager[Setup],
        limits: Limits,
        log: AttemptLog,
        masker: Masker,
    ) -> None:
        """`reader` is entered only if a model has to read or answer."""
        self._facts = facts
        self._backend = backend
        self._reader = reader
        self._limits = limits
        self._log = log
        self._masker = masker
        self._cleanup = ExitStack()
        self._lacks_price = False

    @cached_property
    def learner(self) -> LearningAgent:
        model = MemoryModel(self._backend, lambda: self._setup, self._permit, self._charge)
        return LearningAgent(self._facts, model, self._masker.mask)

    @property
    def limit_reached(self) -> Reason | None:
        """Why no more model is called for the memory."""
        if self._lacks_price and not self._log.overspent:
            return no_price("the model")
        return self._log.overspent

    def recall(self, task: str, most_tokens: int, reports: str) -> str:
        """Return the facts to add to the first message, but for those that the needs' reports have."""
        heading = prompt("notes")
        room = most_tokens * BYTES_PER_TOKEN - len(heading)
        if room <= 0:
            return ""
        told = {line.removeprefix("- ") for line in reports.splitlines() if line.startswith("- ")}
        recalled = retrieval.notes(self._facts.established, task, room, told)
        return "\n".join([heading, *map(str, recalled)]) if recalled else ""

    def tools(self) -> list[AgentTool]:
        return LearningTools(lambda: self.learner, self._store_one).all()

    def store(self, texts: Sequence[str], source: str = "") -> None:
        admitted = []
        for text in texts[: MOST_FACTS + 1]:  # one more, so that the limit is warned of
            if text.strip() and self._log.admit_fact(text):
                admitted.append(Fact.of(text.strip(), source=source))
        self._facts.add(admitted)

    def close(self, facts_file: Path) -> None:
        """Store each line of INSPAN_FACTS. Call this last, however the agent's turn ended."""
        self._cleanup.close()
        text = read_regular(facts_file, MOST_FACTS * MOST_FACT_CHARACTERS).decode(errors="replace")
        self.store(text.splitlines())

    def _store_one(self, fact: Fact) -> None:
        if not self._log.admit_fact(fact.text):
            raise ToolError(FACT_NOT_STORED.text)
        self._facts.add([fact])

    @cached_property
    def _setup(self) -> Setup:
        return self._cleanup.enter_context(self._reader)

    def _permit(self) -> None:
        self._log.flush()
        if reason := self.limit_reached:
            raise AgentError(f"No model is called for the memory: {reason.text}.")
        self._log.mark_model_called()

    def _charge(self, usage: Usage) -> None:
        self._log.stir()
        self._log.spend(usage)
        if usage.cost_usd is None and self._limits.need_prices:
            self._lacks_price = True
