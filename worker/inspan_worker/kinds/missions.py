"""Missions: workstreams whose result is more workstreams. The run gains them as the mission becomes done."""

from inspan_core.ledger.claim import Claim
from inspan_worker.attempt.agent import Agent
from inspan_worker.attempt.attempt_memory import AttemptMemory
from inspan_worker.backends.protocol import Done
from inspan_worker.kinds import plan, research


async def play(claim: Claim, agent: Agent, knowledge: AttemptMemory, background: str) -> Done:
    mission = claim.spec.mission
    assert mission
    if mission.kind == "research":
        return await research.answer(claim, mission, agent, knowledge)
    return await (plan.plan if mission.kind == "plan" else plan.review)(claim, mission, agent, background)
