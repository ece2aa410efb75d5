"""From one sentence to a run."""

from typing import Any

from inspan_core.errors import InputError
from inspan_core.job.job import Job


def goal_job(goal: str, *, rounds: int = 3, verify: str = "", ask_first: bool = False, **fields: Any) -> Job:
    """Return a job that plans a goal, runs the plan, reviews it, and plans what is missing, all on the fleet.

    `fields` are a job's, such as `budget` or `defaults`. With `ask_first` the run ends after the plan, until
    `run.record.approve("plan")`.
    """
    if not goal.strip():
        raise InputError("The goal is empty. Say what you want in a sentence.")
    return Job(goal=goal, rounds=rounds, verify=verify, ask_first=ask_first, **fields)
