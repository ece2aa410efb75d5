"""The part of an agent that learns and answers."""

from dataclasses import replace
from functools import cached_property

from inspan.agent.agent_memory import AgentMemory
from inspan_core.facts.fact import Fact
from inspan_worker import backends
from inspan_worker.backends.protocol import Setup
from inspan_worker.memory.learning_agent import LearningAgent
from inspan_worker.memory.learning_tools import LearningTools
from inspan_worker.memory.memory_model import MemoryModel


class Learning:
    """An agent's memory, and the one LearningAgent on it. No Redis is started until one of them is used."""

    def __init__(self, memory: AgentMemory, sdk: str, setup: Setup, use_eval_model: bool) -> None:
        self.memory = memory
        self._sdk = sdk
        self._setup = setup
        self._use_eval_model = use_eval_model

    @cached_property
    def agent(self) -> LearningAgent:
        model = MemoryModel(self._sdk, lambda: self._setup, prefers_eval_model=self._use_eval_model)
        return LearningAgent(self.memory.store, model)

    def setup_with_tools(self) -> Setup:
        """Return the agent's Setup with the learning tools. A caller's tool of the same name takes the place of one."""
        if not backends.takes_tools(self._sdk):
            return self._setup
        taken = {tool.name for tool in self._setup.tools}
        offered = LearningTools(lambda: self.agent, self._keep).all()
        added = [tool for tool in offered if tool.name not in taken]
        return replace(self._setup, tools=[*self._setup.tools, *added])

    def close(self) -> None:
        self.memory.close()
        vars(self).pop("agent", None)  # it holds the connection that has just been closed

    def _keep(self, fact: Fact) -> None:
        self.memory.store.add([fact.model_copy(update={"backend": self._sdk})])
