"""An agent that can only read turns the job's goal into its first round of workstreams."""

from inspan_core.job.plan import Plan
from inspan_worker.attempt.kind import Assignment, Kind, Turns
from inspan_worker.backends.protocol import Done
from inspan_worker.kinds.additions import Additions
from inspan_worker.kinds.consulting import asking_for, consult_and_wait, prompt
from inspan_worker.kinds.planning_advice import planning_advice
from inspan_worker.kinds.round import Round
from inspan_worker.kinds.try_out import TryOut
from inspan_worker.prompts import paragraphs

SAVED_PLAN = "plan"
"""The last that the agent made. An attempt that is cut off while it tries that costs no second one."""


class GoalPlanner:
    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._additions = Additions.of(assignment)
        job, briefing = self._additions.job, assignment.briefing
        request = prompt("plan", goal=job.goal, advice=planning_advice(assignment, job))
        self._message = paragraphs(request, briefing.background(), briefing.news())

    def start(self) -> Turns:
        try_out = TryOut(self._assignment, self._additions.job)
        plan = try_out.repaired(self._saved_plan() or self._ask(), self._first_round, self._ask)
        if first := self._first_round(plan):
            plan = try_out.with_red_base(plan, first)
        return self._propose(plan)

    def _saved_plan(self) -> Plan | None:
        saved = self._assignment.store.load(SAVED_PLAN)
        if not saved or self._assignment.briefing.users_note:
            return None
        return Plan.model_validate_json(saved)

    def _ask(self, complaint: str = "") -> Plan:
        options = asking_for(Plan, self._first_round)
        plan: Plan = consult_and_wait(self._assignment, self._message, complaint, options)
        self._assignment.checkpoints.save({SAVED_PLAN: plan.model_dump_json()})
        return plan

    def _first_round(self, plan: Plan) -> Round | None:
        """A question that has its answer needs none."""
        if plan.task_type == "Q&A" and plan.answer:
            return None
        if plan.task_type != "Q&A" and not plan.workstreams:
            raise ValueError("The plan has no workstreams.")
        return Round.of(1, plan, self._additions, self._assignment.settings)

    async def _propose(self, plan: Plan) -> Done:
        first = self._first_round(plan)
        if not first:
            return Done(str(plan.answer), structured=plan.model_copy(update={"workstreams": []}).model_dump())
        await self._additions.propose(first.specs, run_fields=first.run_fields)
        return Done(f"{plan.task_type}: {', '.join(spec.id for spec in first.specs)}", structured=plan.model_dump())


PLAN = Kind(
    has_checkout=True,
    has_setup=False,
    has_gates=False,
    keeps_files=False,
    start=lambda assignment: GoalPlanner(assignment).start(),
)
