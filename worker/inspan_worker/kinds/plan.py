"""An agent that can only read turns the job's goal into its first round of workstreams."""

from inspan_core.job.plan import Plan
from inspan_core.run.run_settings import RunSettings
from inspan_worker.attempt.agent import Agent
from inspan_worker.attempt.kind import Assignment, Kind, Turns
from inspan_worker.backends.protocol import Done
from inspan_worker.kinds.additions import Additions
from inspan_worker.kinds.consulting import consult, prompt
from inspan_worker.kinds.round import Round
from inspan_worker.prompts import paragraphs


def start(assignment: Assignment) -> Turns:
    additions, briefing = Additions.of(assignment), assignment.briefing
    request = prompt("plan", goal=additions.job.goal, advice=prompt("advice"))
    message = paragraphs(request, briefing.background(), briefing.news())
    return _plan(assignment.agent, message, additions, assignment.settings)


async def _plan(agent: Agent, message: str, additions: Additions, settings: RunSettings) -> Done:
    def first_round(plan: Plan) -> Round:
        if plan.task_type != "Q&A" and not plan.workstreams:
            raise ValueError("The plan has no workstreams.")
        return Round.of(1, plan, additions, settings)

    plan = await consult(agent, message, Plan, first_round)
    if plan.task_type == "Q&A" and plan.answer:
        return Done(plan.answer, structured=plan.model_copy(update={"workstreams": []}).model_dump())
    first = first_round(plan)
    await additions.propose(first.specs, **first.run_fields)
    return Done(f"{plan.task_type}: {', '.join(spec.id for spec in first.specs)}", structured=plan.model_dump())


PLAN = Kind(has_checkout=True, has_setup=False, has_gates=False, start=start)
