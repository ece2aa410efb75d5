"""What an agent is told of the goal, and of what its siblings do."""

from inspan_core.job.spec import Spec
from inspan_core.ledger.rest_of_job import OtherWorkstream, RestOfJob
from inspan_core.ledger.stored_run import StoredRun
from inspan_worker.attempt.briefing import prompt
from inspan_worker.prompts import paragraphs

KINDS_WITH_A_PART = ("code", "answer", "recipe")
REMARKS = {"done": " (done)", "failed": " (failed)", "skipped": " (skipped)", "cancelled": " (cancelled)"}


def part_in_job(run: StoredRun, spec: Spec) -> str:
    """It differs between siblings, so it follows the task, and is no part of the system prompt that they share."""
    if spec.kind not in KINDS_WITH_A_PART:
        return ""
    rest = RestOfJob.read(run, spec.id)
    is_goal_unknown = rest.goal.strip() not in spec.task  # a planned task has it
    return paragraphs(prompt("goal", goal=rest.goal) if is_goal_unknown else "", _siblings(rest, spec))


def _siblings(rest: RestOfJob, spec: Spec) -> str:
    if not rest.siblings:
        return ""
    lines = list(map(_line, rest.siblings))
    if rest.has_more:
        lines.append(prompt("more-siblings"))
    return prompt("siblings", id=spec.id, lines="\n".join(lines))


def _line(sibling: OtherWorkstream) -> str:
    return f"- {sibling.id}{REMARKS.get(sibling.state, '')}: {sibling.title}"
