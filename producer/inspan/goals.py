"""From one sentence to a run: a plan to edit, or auto mode."""

import io
import textwrap
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import walk_tree

from inspan_core.errors import InputError
from inspan_core.job.job import Job
from inspan_core.job.plan import Plan
from inspan_core.job.spec import Mission

PLANNER = "plan"


def goal_job(goal: str, *, rounds: int = 3, verify: str = "", ask_first: bool = False, **fields: Any) -> Job:
    """Return a job that plans a goal, runs the plan, reviews it, and plans what is missing, all on the fleet.

    `fields` are a job's, such as `budget` or `defaults`. With `ask_first` the run ends after the plan, until
    `run.record.approve("plan")`.
    """
    if not goal.strip():
        raise InputError("The goal is empty. Say what you want in a sentence.")
    planner = {"id": PLANNER, "task": goal, "expect": "answer", "attempts": 1}
    job = Job.model_validate({**fields, "workstreams": [planner]})
    job._mission = Mission(kind="plan", goal=goal, rounds=rounds, verify=verify, setup=job.workspace.setup)
    job._ask_first = ask_first
    return job


def job_file(plan: Plan, goal: str, fields: dict[str, Any]) -> str:
    """Return a job as YAML, under a comment on what it is for."""
    criteria = [f"- {criterion}" for criterion in plan.success_criteria]
    remarks = [f"{plan.task_type}: {plan.goal or goal}", *(["Success means:"] if criteria else []), *criteria]
    lines = [f"# {line}" for remark in remarks for line in textwrap.wrap(" ".join(remark.split()), 110)]
    walk_tree(fields)
    writer, text = YAML(), io.StringIO()
    writer.width = 4096
    writer.indent(mapping=2, sequence=4, offset=2)
    writer.dump(fields, text)
    return "\n".join([*lines, text.getvalue().rstrip("\n")])
