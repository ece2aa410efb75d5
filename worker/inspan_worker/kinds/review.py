"""An agent that can only read judges a round against the goal, and plans another for what is missing."""

from typing import Literal

from pydantic import BaseModel, Field

from inspan_core.job.plan import MOST_PLANNED, Plan, Planned
from inspan_core.run.outcome import Outcome
from inspan_core.run.results import WorkstreamResult
from inspan_worker.attempt.kind import Assignment, Kind
from inspan_worker.backends.protocol import Done
from inspan_worker.held_lease import Stop
from inspan_worker.kinds.additions import Additions
from inspan_worker.kinds.consulting import consult, prompt
from inspan_worker.kinds.round import Round
from inspan_worker.prompts import paragraphs

MOST_RESULT_CHARACTERS = 2000


class Review(BaseModel):
    verdict: Literal["ACHIEVED", "PARTIAL", "NOT_ACHIEVED", "HOLLOW"]
    reason: str = ""
    setup: str | None = Field(default=None, description="Only if the plan's setup command was wrong: a better one.")
    verify: str | None = Field(default=None, description="Only if the plan's test command was wrong: a better one.")
    workstreams: list[Planned] = Field(default=[], max_length=MOST_PLANNED)


class Reviewer:
    def __init__(self, assignment: Assignment) -> None:
        """This blocks."""
        spec, briefing = assignment.spec, assignment.briefing
        self._agent = assignment.agent
        self._settings = assignment.settings
        self._additions = Additions.of(assignment)
        self._number = spec.round
        self._plan = Plan.model_validate(spec.plan)
        self._results = assignment.run.read(spec.reviewed).result.workstreams
        self._is_last = spec.round >= self._additions.job.rounds
        self._has_produced = any(map(self._is_a_product, self._results))
        self._message = paragraphs(self._request(), briefing.background(), briefing.news())

    async def review(self) -> Done:
        review = await consult(self._agent, self._message, Review, self._check)
        if not self._has_produced:
            review = review.model_copy(update={"verdict": "HOLLOW"})
        said = f"{review.verdict}: {review.reason}".removesuffix(": ")
        if review.verdict == "ACHIEVED":
            # That makes up for the failures of earlier rounds, but not for those of this one.
            if all(result.state == "done" for result in self._results):
                await self._additions.propose([], achieved=1)
        elif self._is_last:
            text = f"the goal is not achieved after round {self._number}. {said}"
            raise Stop(Outcome.of("fail", "goal_not_achieved", text))
        else:
            following = self._next_round(review)
            await self._additions.propose(following.specs, **following.run_fields)
        return Done(said, structured=review.model_dump())

    def _request(self) -> str:
        job = self._additions.job
        return prompt(
            "review",
            goal=job.goal,
            round=self._number,
            rounds=job.rounds,
            criteria="\n".join(f"- {criterion}" for criterion in self._plan.success_criteria or [job.goal]),
            results="\n".join(map(_line, self._results)),
            advice=prompt("advice"),
        )

    def _is_a_product(self, result: WorkstreamResult) -> bool:
        if result.commit:
            return True
        return self._plan.task_type != "Development" and result.state == "done" and bool(result.answer)

    def _check(self, review: Review) -> None:
        if self._is_last or (review.verdict == "ACHIEVED" and self._has_produced):
            return
        if not review.workstreams:
            hollow = "" if self._has_produced else "This round produced nothing, so the goal is not achieved. "
            raise ValueError(f"{hollow}Plan workstreams for what is missing.")
        self._next_round(review)

    def _next_round(self, review: Review) -> Round:
        changes = {
            "workstreams": review.workstreams,
            "setup": review.setup or self._plan.setup,
            "verify": review.verify or self._plan.verify,
        }
        return Round.of(self._number + 1, self._plan.model_copy(update=changes), self._additions, self._settings)


def _line(result: WorkstreamResult) -> str:
    state: str = result.state
    if result.commit:
        state = "landed, and its gate passed" if result.verified else "landed"
    said = result.reason or result.answer or ""
    return f"- {result.id} ({result.title}): {state}. {said[:MOST_RESULT_CHARACTERS]}"


REVIEW = Kind(
    has_checkout=True, has_setup=False, has_gates=False, start=lambda assignment: Reviewer(assignment).review()
)
