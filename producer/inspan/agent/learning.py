"""The part of an agent that learns and answers."""

import asyncio
from dataclasses import asdict, replace
from datetime import date
from functools import cached_property
from typing import Any

from inspan.agent.home import Work
from inspan.memory import Memory
from inspan_core.errors import InputError
from inspan_core.facts.fact import Fact
from inspan_worker import backends
from inspan_worker.backends.protocol import Setup
from inspan_worker.memory import known_facts
from inspan_worker.memory.learning_agent import LearningAgent
from inspan_worker.memory.learning_tools import LearningTools
from inspan_worker.memory.memory_model import MemoryModel

When = date | str | None


class Learning:
    """An agent's memory, and the one LearningAgent on it. No Redis is started until one of them is used."""

    def __init__(self, memory: Memory, sdk: str, setup: Setup, use_eval_model: bool) -> None:
        self.memory = memory
        self._sdk, self._setup, self._use_eval_model = sdk, setup, use_eval_model

    @cached_property
    def agent(self) -> LearningAgent:
        model = MemoryModel(self._sdk, lambda: self._setup, prefers_eval_model=self._use_eval_model)
        return LearningAgent(self.memory.store, model)

    def equipped(self) -> Setup:
        """Return the agent's Setup with the learning tools. A caller's tool of the same name takes the place of one."""
        taken = {tool.name for tool in self._setup.tools}
        tools = LearningTools(lambda: self.agent, self._keep).all() if backends.takes_tools(self._sdk) else []
        return replace(self._setup, tools=[*self._setup.tools, *(tool for tool in tools if tool.name not in taken)])

    def _keep(self, fact: Fact) -> None:
        self.memory.store.add([fact.model_copy(update={"backend": self._sdk})])


class Learns:
    """The methods of GoalSeekingAgent that use its memory. They leave its conversation as it is."""

    _learning: Learning | None

    @property
    def memory(self) -> Memory:
        return self._enabled().memory

    @property
    def learning_agent(self) -> LearningAgent:
        return self._enabled().agent

    def learn_from_content(self, content: str, source: str | None = None, at: When = None) -> dict[str, Any]:
        """Store a text and the facts in it. `at` is when it was written: by default, now."""
        return asdict(Work(self.learning_agent.learn(content, source, at)).result())

    async def learn_from_content_async(
        self, content: str, source: str | None = None, at: When = None
    ) -> dict[str, Any]:
        learner = await asyncio.to_thread(lambda: self.learning_agent)
        return asdict(await Work(learner.learn(content, source, at)).wait())

    def answer_question(self, question: str, answer_mode: str = "single-shot") -> str:
        """Answer from memory, and list the facts that the answer cites; or begin with "I don't know"."""
        return str(Work(self.learning_agent.answer(question, answer_mode)).result())

    async def answer_question_async(self, question: str, answer_mode: str = "single-shot") -> str:
        learner = await asyncio.to_thread(lambda: self.learning_agent)
        return str(await Work(learner.answer(question, answer_mode)).wait())

    def get_memory_stats(self) -> dict[str, Any]:
        return known_facts.summary(self.memory.store)

    def _enabled(self) -> Learning:
        if not self._learning:
            raise InputError("This agent has no memory. Create it without enable_memory=False.")
        return self._learning
