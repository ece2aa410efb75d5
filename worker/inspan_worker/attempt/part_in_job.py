"""What an agent is told of the goal, and of what its siblings do."""

from collections import deque
from dataclasses import replace
from functools import lru_cache

from inspan_core.job.spec import Spec
from inspan_core.ledger.claim import Claim
from inspan_core.ledger.rest_of_job import OtherWorkstream, RestOfJob
from inspan_core.ledger.stored_run import StoredRun
from inspan_worker.attempt.briefing import prompt
from inspan_worker.prompts import paragraphs

KINDS_WITH_A_PART = ("code", "answer", "recipe")
REMARKS = {"done": " (done)", "skipped": " (skipped)", "cancelled": " (cancelled)"}


def part_in_job(run: StoredRun, claim: Claim) -> str:
    """It differs between siblings, so it follows the task, and is no part of the system prompt that they share."""
    spec = claim.spec
    if spec.kind not in KINDS_WITH_A_PART or not claim.has_siblings:
        return ""
    rest = _rest_of_job(run, claim.revision, spec.id)
    is_goal_unknown = rest.goal.strip() not in spec.task  # a planned task has it
    return paragraphs(prompt("goal", goal=rest.goal) if is_goal_unknown else "", _siblings(rest, spec))


def _rest_of_job(run: StoredRun, revision: int, workstream: str) -> RestOfJob:
    """In a large job, neighbours share what was read for one of them. It would go stale, so it has no states."""
    shared = _last_read(run, revision)
    for rest in shared.copy():
        if any(sibling.id == workstream for sibling in rest.siblings):
            return rest
    rest = RestOfJob.read(run, workstream)
    if rest.has_more:
        rest = replace(rest, siblings=[replace(sibling, state="waiting") for sibling in rest.siblings])
        shared.append(rest)
    return rest


@lru_cache(16)
def _last_read(run: StoredRun, revision: int) -> deque[RestOfJob]:
    return deque(maxlen=4)


def _siblings(rest: RestOfJob, spec: Spec) -> str:
    lines = [_line(sibling) for sibling in rest.siblings if sibling.id != spec.id]
    if not lines:
        return ""
    if rest.has_more:
        lines.append(prompt("more-siblings"))
    return prompt("siblings", id=spec.id, lines="\n".join(lines))


def _line(sibling: OtherWorkstream) -> str:
    if sibling.state == "failed":  # its words may be what a provider has refused
        return f"- {sibling.id} (failed)"
    return f"- {sibling.id}{REMARKS.get(sibling.state, '')}: {sibling.title}"
