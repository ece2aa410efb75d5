"""Auto mode: a plan, its workstreams, a review, and more rounds for what the review finds missing."""

import asyncio
import re
from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, Field

from inspan_core.job.plan import MOST_PLANNED, Plan, Planned
from inspan_core.job.spec import Mission
from inspan_core.ledger.claim import Claim
from inspan_core.run.outcome import Outcome
from inspan_core.run.results import WorkstreamResult
from inspan_worker.attempt.agent import Agent
from inspan_worker.attempt.briefing import paragraphs
from inspan_worker.backends.protocol import Done
from inspan_worker.held_lease import Stop
from inspan_worker.kinds.growth import consult, offspring, prompt, propose

RESERVED = re.compile(r"review-\d+$|r\d+-")


class Review(BaseModel):
    verdict: Literal["ACHIEVED", "PARTIAL", "NOT_ACHIEVED", "HOLLOW"]
    reason: str = ""
    setup: str | None = Field(default=None, description="Only if the plan's setup command was wrong: a better one.")
    verify: str | None = Field(default=None, description="Only if the plan's test command was wrong: a better one.")
    workstreams: list[Planned] = Field(default=[], max_length=MOST_PLANNED)


async def plan(claim: Claim, mission: Mission, agent: Agent, background: str) -> Done:
    def check(made: Plan) -> None:
        if made.task_type != "Q&A" and not made.workstreams:
            raise ValueError("The plan has no workstreams.")
        _round(claim, mission, made)

    message = paragraphs(prompt("plan", goal=mission.goal, advice=prompt("advice")), background)
    made = await consult(agent, message, Plan, check)
    if made.task_type == "Q&A" and made.answer:
        return Done(made.answer, structured=made.model_copy(update={"workstreams": []}).model_dump())
    workstreams, fields = _round(claim, mission, made)
    await propose(claim, workstreams, **fields)
    return Done(f"{made.task_type}: {', '.join(it['id'] for it in workstreams)}", structured=made.model_dump())


async def review(claim: Claim, mission: Mission, agent: Agent, background: str) -> Done:
    results = (await asyncio.to_thread(claim.lease.record.read, mission.members)).result.workstreams
    earlier = Plan.model_validate(mission.plan)
    wants_changes = earlier.task_type == "Development"
    produced = any(it.commit or (it.state == "done" and it.answer and not wants_changes) for it in results)
    is_last = mission.round >= mission.rounds

    def next_round(given: Review) -> tuple[list[dict[str, Any]], dict[str, Any]]:
        mended = {"setup": given.setup or earlier.setup, "verify": given.verify or earlier.verify}
        return _round(claim, mission, earlier.model_copy(update={"workstreams": given.workstreams, **mended}))

    def check(given: Review) -> None:
        if is_last or (given.verdict == "ACHIEVED" and produced):
            return
        if not given.workstreams:
            hollow = "" if produced else "This round produced nothing, so the goal is not achieved. "
            raise ValueError(f"{hollow}Plan workstreams for what is missing.")
        next_round(given)

    message = prompt(
        "review",
        goal=mission.goal,
        round=mission.round,
        rounds=mission.rounds,
        criteria="\n".join(f"- {criterion}" for criterion in earlier.success_criteria or [mission.goal]),
        results="\n".join(map(_line, results)),
        advice=prompt("advice"),
    )
    given = await consult(agent, paragraphs(message, background), Review, check)
    given = given if produced else given.model_copy(update={"verdict": "HOLLOW"})
    said = f"{given.verdict}: {given.reason}".removesuffix(": ")
    if given.verdict == "ACHIEVED":
        if all(it.state == "done" for it in results):  # that makes up for earlier rounds' failures, not for this one's
            await propose(claim, [], achieved=1)
    elif is_last:
        raise Stop(Outcome("fail", f"the goal is not achieved after round {mission.round}. {said}"))
    else:
        workstreams, fields = next_round(given)
        await propose(claim, workstreams, **fields)
    return Done(said, structured=given.model_dump())


def _round(claim: Claim, mission: Mission, made: Plan) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Return the next round's workstreams, its review last, and the fields that the run gains with them."""
    number = mission.round + 1
    fields = made.job(mission.goal, prefix=f"r{number}-" if number > 1 else "")
    fields |= {"verify": mission.verify} if mission.verify else {}
    members = tuple(workstream["id"] for workstream in fields["workstreams"])
    if taken := [name for name in members if number == 1 and (name == claim.spec.id or RESERVED.match(name))]:
        raise ValueError(f"The name {taken[0]!r} is taken. Choose another.")
    if made.task_type == "Q&A":
        return offspring(claim, fields, {}), {}
    finale = f"review-{number}"
    fields["workstreams"].append({"id": finale, "task": f"Review round {number}.", "expect": "answer", "attempts": 2})
    summary = made.model_dump(exclude={"workstreams"})
    reviewing = mission.model_copy(update={"kind": "review", "round": number, "members": members, "plan": summary})
    terms = replace(claim.terms, setup=mission.setup or made.setup or "")
    return offspring(claim, fields, {finale: reviewing}), {"finale": finale, "terms": terms.to_json()}


def _line(result: WorkstreamResult) -> str:
    state = "landed, and its gate passed" if result.verified else "landed" if result.commit else result.state
    return f"- {result.id} ({result.title}): {state}. {(result.reason or result.answer or '')[:2000]}"
