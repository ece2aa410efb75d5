"""The knowledge builder's part on the fleet: answer one question, store its facts, and ask the next ones."""

import asyncio

from pydantic import BaseModel, Field

from inspan_core.job.spec import Mission
from inspan_core.ledger.claim import Claim
from inspan_worker.attempt.agent import Agent
from inspan_worker.attempt.attempt_memory import AttemptMemory
from inspan_worker.backends.protocol import Done
from inspan_worker.kinds.growth import consult, offspring, prompt, propose


class Finding(BaseModel):
    answer: str = Field(min_length=1)
    sources: list[str] = []
    facts: list[str] = []
    questions: list[str] = []


async def answer(claim: Claim, mission: Mission, agent: Agent, knowledge: AttemptMemory) -> Done:
    breadth = mission.breadth if mission.round < mission.rounds else 0

    def check(finding: Finding) -> None:
        if mission.round == 0 and not any(map(str.strip, finding.questions)):
            raise ValueError("There are no `questions` to go on with.")

    further = prompt("further", breadth=breadth) if breadth else ""
    message = prompt("research", topic=mission.goal, question=claim.spec.task, further=further)
    finding = await consult(agent, message, Finding, check)
    await asyncio.to_thread(knowledge.store, finding.facts, ", ".join(finding.sources[:3])[:500])
    questions = list(dict.fromkeys(filter(None, map(str.strip, finding.questions))))[:breadth]
    if listed := [{"id": f"{claim.spec.id}.{n}", "task": it, "expect": "answer"} for n, it in enumerate(questions, 1)]:
        deeper = mission.model_copy(update={"round": mission.round + 1})
        await propose(claim, offspring(claim, {"workstreams": listed}, {it["id"]: deeper for it in listed}))
    return Done(finding.answer, structured={"question": claim.spec.task, "sources": finding.sources})
