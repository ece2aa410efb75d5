"""An agent judges a round against the goal, in a copy that is thrown away, and plans another for what is missing."""

from typing import Literal

from pydantic import BaseModel, Field

from inspan_core.job.plan import MOST_PLANNED, Plan, Planned, RedBase
from inspan_core.run.gate import Gate
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import Reason
from inspan_core.run.round_end import RoundEnd
from inspan_worker.attempt.kind import Assignment, Kind, Turns
from inspan_worker.backends.protocol import Done
from inspan_worker.held_lease import Stop
from inspan_worker.kinds.additions import Additions
from inspan_worker.kinds.consulting import asking_for, consult_and_wait, prompt
from inspan_worker.kinds.planning_advice import planning_advice
from inspan_worker.kinds.round import Round
from inspan_worker.kinds.round_report import RoundReport
from inspan_worker.kinds.try_out import TryOut
from inspan_worker.prompts import paragraphs

NOT_NEEDED = Reason("not_needed", "the goal was achieved without it")


class Review(BaseModel):
    verdict: Literal["ACHIEVED", "PARTIAL", "NOT_ACHIEVED", "HOLLOW"]
    reason: str = ""
    setup: str | None = Field(default=None, description="Only if the plan's setup command was wrong: a better one.")
    verify: str | None = Field(default=None, description="Only if the plan's test command was wrong: a better one.")
    red_base: RedBase = None
    workstreams: list[Planned] = Field(default=[], max_length=MOST_PLANNED)


class Reviewer:
    def __init__(self, assignment: Assignment) -> None:
        """This blocks."""
        spec = assignment.spec
        self._assignment = assignment
        self._additions = Additions.of(assignment)
        self._job = self._additions.job
        self._number = spec.round
        self._plan = Plan.model_validate(spec.plan)
        self._is_last = spec.round >= self._job.rounds
        commands = dict.fromkeys([self._job.verify or self._plan.verify, self._job.defaults.verify])
        self._gates = [Gate(command, spec.dir) for command in commands if command]
        self._report = RoundReport(assignment, self._gates)
        self._has_produced = self._report.has_product(self._plan)
        self._done = [result.id for result in (*self._report.earlier, *self._report.results) if result.state == "done"]
        briefing = assignment.briefing
        self._message = self._report.with_diff(paragraphs(self._request(), briefing.background(), briefing.news()))

    def start(self) -> Turns:
        try_out = TryOut(self._assignment, self._job)
        try_out.accept(run for run in self._report.gate_runs if run.status in ("green", "red"))
        review = try_out.repaired(self._ask(), self._next_round, self._ask)
        if following := self._next_round(review):
            following = self._round_of(try_out.with_red_base(self._next_plan(review), following))
        return self._conclude(review, following)

    def _ask(self, complaint: str = "") -> Review:
        options = asking_for(Review, self._next_round, may_run=True)
        review: Review = consult_and_wait(self._assignment, self._message, complaint, options)
        return review if self._has_produced else review.model_copy(update={"verdict": "HOLLOW"})

    def _request(self) -> str:
        job = self._job
        next_round = prompt("review-last")
        if not self._is_last:
            setup = f"`{self._assignment.settings.setup}`" if self._assignment.settings.setup else "none"
            next_round = prompt("review-next", setup=setup, advice=planning_advice(self._assignment, job))
        return prompt(
            "review",
            goal=job.goal,
            round=self._number,
            rounds=job.rounds,
            criteria="\n".join(f"- {criterion}" for criterion in self._plan.success_criteria or [job.goal]),
            report=self._report.text(),
            next_round=next_round,
        )

    def _next_round(self, review: Review) -> Round | None:
        """Raise ValueError or InputError if there has to be one, and the review's cannot run."""
        if self._is_last or (review.verdict == "ACHIEVED" and self._has_produced):
            return None
        if not review.workstreams:
            hollow = "" if self._has_produced else "This round produced nothing, so the goal is not achieved. "
            raise ValueError(f"{hollow}Plan workstreams for what is missing.")
        return self._round_of(self._next_plan(review))

    def _next_plan(self, review: Review) -> Plan:
        changes = {
            "workstreams": review.workstreams,
            "setup": review.setup or self._plan.setup,
            "verify": review.verify or self._plan.verify,
            "red_base": review.red_base or self._plan.red_base,
        }
        return self._plan.model_copy(update=changes)

    def _round_of(self, plan: Plan) -> Round:
        return Round.of(self._number + 1, plan, self._additions, self._assignment.settings, self._done)

    async def _conclude(self, review: Review, following: Round | None) -> Done:
        said = f"{review.verdict}: {review.reason}".removesuffix(": ")
        if following:
            replaced = Reason("replaced", f"round {self._number + 1} took its place")
            old_gates = [gate.to_stored() for gate in self._gates if gate not in following.gates]
            await self._additions.propose(
                following.specs, self._done, RoundEnd(replaced, old_gates), following.run_fields
            )
            self._tell_of_new_commands(review)
        elif review.verdict == "ACHIEVED":
            await self._additions.propose([], round_end=RoundEnd(NOT_NEEDED))
        else:
            text = f"the goal is not achieved after round {self._number}. {said}"
            raise Stop(Outcome.of("fail", "goal_not_achieved", text))
        return Done(said, structured=review.model_dump())

    def _tell_of_new_commands(self, review: Review) -> None:
        """A weaker gate makes `verified` mean less, so the user has to hear of it."""
        job, plan = self._job, self._plan
        for what, given, old, new in [
            ("the gate", job.verify, plan.verify, review.verify),
            ("setup", job.workspace.setup, plan.setup, review.setup),
        ]:
            if new and new != old and not given:
                before = f"`{old}`" if old else "none"
                text = f"from round {self._number + 1} on, {what} is `{new}`. It was {before}"
                self._assignment.log.survive(Reason("gate_replaced", text))


REVIEW = Kind(
    has_checkout=True,
    has_setup=False,
    has_gates=False,
    keeps_files=False,
    start=lambda assignment: Reviewer(assignment).start(),
)
