"""The seven learning tools. What the model reads of them is in prompts/tools.toml."""

import asyncio
import re
from collections.abc import Callable
from typing import Any

from inspan_core.facts.fact import Fact
from inspan_worker.backends.protocol import AgentTool
from inspan_worker.memory import known_facts
from inspan_worker.memory.learning_agent import Learned, LearningAgent
from inspan_worker.memory.tool_texts import described, descriptions, listed

DEPTHS = {"brief": 5, "overview": 15, "comprehensive": 50}
DOUBTFUL = 0.6


class LearningTools:
    """`learner` is called in a thread, and only when a tool is used: it may have to start a Redis.

    `keep` stores a fact that the agent states itself.
    """

    def __init__(self, learner: Callable[[], LearningAgent], keep: Callable[[Fact], object]) -> None:
        self._learner = learner
        self._keep = keep

    def all(self) -> list[AgentTool]:
        return [described(name, getattr(self, name)) for name in descriptions()]

    async def learn_from_content(self, content: str, source: str | None = None) -> Learned:
        return await (await asyncio.to_thread(self._learner)).learn(content, source)

    async def verify_fact(self, fact: str) -> str:
        return str(await (await asyncio.to_thread(self._learner)).verify(fact))

    def search_memory(self, query: str, limit: int = 10) -> str:
        return listed(self._learner().known.search(query, limit))

    def explain_knowledge(self, topic: str, depth: str = "overview") -> str:
        found = self._learner().known.search(topic, DEPTHS.get(depth, DEPTHS["overview"]), history=True)
        return listed(sorted(found, key=Fact.place_in_time))

    def find_knowledge_gaps(self, topic: str) -> dict[str, Any]:
        found = self._learner().known.search(topic, DEPTHS["comprehensive"])
        said = " ".join(" ".join([fact.text, fact.entity, fact.attribute, *fact.entities]) for fact in found).casefold()
        return {
            "related_facts": len(found),
            "never_mentioned": [word for word in re.findall(r"\w{3,}", topic) if word.casefold() not in said],
            "known_attributes": sorted({f"{fact.entity}: {fact.attribute}" for fact in found if fact.attribute}),
            "doubtful": [str(fact) for fact in found if fact.confidence < DOUBTFUL],
            "latest": max((fact.at.date() for fact in found), default=None),
        }

    def store_fact(self, fact: str, context: str = "", **fields: Any) -> str:
        given = {name: fields.get(name) for name in ("confidence", "entity", "attribute")}
        self._keep(Fact.of(fact.strip(), entities=[context[:1000]] if context else [], **given))
        return "Stored."

    def get_memory_summary(self) -> dict[str, Any]:
        return known_facts.summary(self._learner().known)
