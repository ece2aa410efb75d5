"""One round of work towards a goal: the workstreams of a plan, and the review that follows them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from inspan_core.job.expand import PLANNER, as_reader
from inspan_core.job.plan import Plan
from inspan_core.job.spec import Spec
from inspan_core.job.workstream import Defaults
from inspan_core.run.gate import Gate
from inspan_core.run.run_settings import RunSettings
from inspan_worker.kinds.additions import Additions

PLANNER_OR_REVIEW = re.compile(rf"{PLANNER}|review-\d+")
RESERVED = re.compile(rf"({PLANNER_OR_REVIEW.pattern})$|r\d+-")
REVIEW_ATTEMPTS = 2


@dataclass(frozen=True)
class Round:
    specs: list[Spec]
    run_fields: dict[str, str]
    """What changes about the run with it."""
    setup: str
    gates: list[Gate]
    """Those that all of its work has to pass."""

    @classmethod
    def of(cls, number: int, plan: Plan, additions: Additions, settings: RunSettings, done: Sequence[str] = ()) -> Self:
        """Raise ValueError or InputError for a plan that cannot run. What the job gives outranks the plan.

        `done` has the ids of the earlier workstreams that it may need.
        """
        job = additions.job
        planned = plan.job(job.goal, prefix=f"r{number}-" if number > 1 else "", done=done)["workstreams"]
        for workstream in planned:
            if number == 1 and RESERVED.match(workstream["id"]):
                raise ValueError(f"The name {workstream['id']!r} is taken. Choose another.")
        workstreams = [_under_the_users_defaults(workstream, job.defaults) for workstream in planned]
        specs = additions.specs(workstreams, job.verify or plan.verify or "")
        if job.defaults.verify:
            own = {workstream["id"]: workstream.get("verify") or "" for workstream in planned}
            specs = [spec.model_copy(update={"planned_verify": own[spec.id]}) for spec in specs]
        additions.rows(specs, done)  # which refuses wrong needs
        if plan.task_type == "Q&A":
            return cls(specs, {}, "", [])

        review = _review(number, plan, specs, additions)
        red_base = job.red_base if "red_base" in job.model_fields_set else plan.red_base or "hold"
        settings = replace(settings, setup=job.workspace.setup or plan.setup or "", red_base=red_base)
        run_fields = {"runs_last": review.id, "settings": settings.to_json()}
        landing_gates = dict.fromkeys(gate for spec in specs if spec.may_land for gate in spec.gates)
        common = [gate for gate in landing_gates if gate.command in (job.verify or plan.verify, job.defaults.verify)]
        return cls([*specs, review], run_fields, settings.setup, common)


def _under_the_users_defaults(planned: dict[str, Any], defaults: Defaults) -> dict[str, Any]:
    """In a job file a workstream's own fields outrank the defaults. A planner's must not undo the user's checks."""
    workstream = dict(planned)
    if defaults.verify:
        workstream.pop("verify", None)
    if defaults.recipe and planned.get("recipe") != "investigation-workflow":
        workstream.pop("recipe", None)
    return workstream


def _review(number: int, plan: Plan, reviewed: list[Spec], additions: Additions) -> Spec:
    fields = {"id": f"review-{number}", "task": f"Review round {number}.", "expect": "answer"}
    [spec] = additions.specs([fields | {"attempts": REVIEW_ATTEMPTS}])
    summary = plan.model_dump(exclude={"workstreams"})
    return as_reader(spec, "review", round=number, reviewed=tuple(work.id for work in reviewed), plan=summary)
