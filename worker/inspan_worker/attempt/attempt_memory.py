"""What an attempt is told of the fleet's facts, and how it adds to them."""

import contextlib
from functools import cached_property
from pathlib import Path

from inspan_core.facts.fact import Fact
from inspan_core.ledger.claim import Claim
from inspan_core.run.outcome import Outcome
from inspan_worker.attempt import limits
from inspan_worker.attempt.agent import agent_binary, agent_guard
from inspan_worker.attempt.attempt_facts import AttemptFacts
from inspan_worker.attempt.attempt_log import MOST_FACT_CHARACTERS, MOST_FACTS, AttemptLog
from inspan_worker.backends.protocol import AgentError, AgentTool, Done, Setup, Usage
from inspan_worker.backends.tools import ToolError
from inspan_worker.files import read_regular
from inspan_worker.held_lease import HeldLease, Stop
from inspan_worker.memory import retrieval
from inspan_worker.memory.learning_agent import LearningAgent
from inspan_worker.memory.learning_tools import LearningTools
from inspan_worker.memory.memory_model import MemoryModel, prompt
from inspan_worker.process.shell import Shell

BYTES_PER_TOKEN = 3
"""Fewer than English has, so that the allowance holds for code and other languages too."""
MOST_NOTES = 200


class AttemptMemory:
    def __init__(self, hold: HeldLease, claim: Claim, journal: AttemptLog) -> None:
        self._claim, self._journal = claim, journal
        self._hold = hold
        self._desk = AttemptFacts(claim, hold.host.settings.embeddings, journal.mask)
        self._cleanup = contextlib.ExitStack()
        self._lacks_price = False

    def notes(self) -> str:
        """Return what to add to the first message."""
        spec, heading = self._claim.spec, prompt("notes")
        room = spec.memory_tokens * BYTES_PER_TOKEN - len(heading)
        if room <= 0:
            return ""
        told = {fact for need in self._claim.needs for fact in need.facts}
        found = retrieval.mixed(self._desk.established(spec.task, MOST_NOTES))
        notes = retrieval.within((fact for fact in found if fact.text not in told), room)
        return "\n".join([heading, *map(str, notes)]) if notes else ""

    def tools(self) -> list[AgentTool]:
        return LearningTools(lambda: self._learner, self._keep).all()

    def collect(self, file: Path) -> None:
        """Store each line of INSPAN_FACTS. Call this last, however the agent's turn ended."""
        self._cleanup.close()
        text = read_regular(file, MOST_FACTS * MOST_FACT_CHARACTERS).decode(errors="replace")
        self.store(text.splitlines())

    def store(self, texts: list[str], source: str = "") -> None:
        facts = filter(None, map(str.strip, texts[: MOST_FACTS + 1]))
        self._desk.add([Fact.of(fact, source=source) for fact in facts if self._journal.learn(fact) == "Stored."])

    async def act(self) -> Done:
        """Do the work of a workstream with an `action`, which has no agent."""
        try:
            return Done(await self._action())
        except AgentError as error:
            if self._journal.overspent or self._lacks_price:
                raise Stop(Outcome("fail", str(error))) from None
            raise

    def _keep(self, fact: Fact) -> None:
        if (reply := self._journal.learn(fact.text)) != "Stored.":
            raise ToolError(reply)
        self._desk.add([fact])

    @cached_property
    def _learner(self) -> LearningAgent:
        model = MemoryModel(self._claim.backend, lambda: self._setup, self._permit, self._charge)
        return LearningAgent(self._desk, model, self._journal.mask)

    @cached_property
    def _setup(self) -> Setup:
        """The model that reads has a site of its own, with nothing of the workspace in it."""
        claim, environ = self._claim, self._hold.host.environ
        site = self._cleanup.enter_context(Shell.open(self._hold, claim.terms, None))
        binary = site.guard.env["AMPLIHACK_AGENT_BINARY"] = agent_binary(claim, environ, self._journal)
        options = claim.spec.agent.model_copy(update={"cwd": "."})
        return Setup(
            agent_guard(site, claim, environ), environ, binary, model=claim.spec.model or None, options=options
        )

    def _permit(self) -> None:
        self._journal.flush()
        if refusal := self._journal.overspent or (self._lacks_price and limits.no_price("the model").reason):
            raise AgentError(f"No model is called for the memory: {refusal}.")

    def _charge(self, usage: Usage) -> None:
        self._journal.stir()
        self._journal.spend(usage)
        self._lacks_price |= usage.cost_usd is None and self._claim.budgeted and not self._claim.spec.max_tokens

    async def _action(self) -> str:
        spec = self._claim.spec
        if spec.action == "ask":
            return str(await self._learner.answer(spec.task))

        def show(done: int, chunks: int) -> None:
            self._journal.doing(f"has read {done} of {chunks} chunks")

        return str(await self._learner.learn(spec.task, spec.description, progress=show))
