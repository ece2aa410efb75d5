"""A job that is submitted by an agent."""

import os
from collections.abc import Mapping

from inspan_core.errors import InputError

LIMITS = {"AMPLIHACK_SESSION_DEPTH": "0", "AMPLIHACK_MAX_DEPTH": "3", "AMPLIHACK_MAX_SESSIONS": "10"}


def refuse_in_attempt() -> None:
    if run := os.environ.get("INSPAN_WORKSTREAM") and os.environ.get("INSPAN_RUN"):
        raise InputError(
            f"This is inside an attempt of the run {run}, which cannot start a run: no budget or limit would cover it. "
            "Do the work here, or start a nested agent with $AMPLIHACK_AGENT_BINARY."
        )


def nesting_limits(environ: Mapping[str, str], *, has_limits: bool) -> dict[str, str]:
    """Return the variables that limit nested agents, as the job's own agents see them.

    Nothing counts what they spend. So a job with limits on spending has none, unless the user has set a depth.
    """
    from pydantic import NonNegativeInt

    from inspan_core.job.values import parse

    counts = {name: parse(NonNegativeInt, environ.get(name) or default, name) for name, default in LIMITS.items()}
    counts["AMPLIHACK_SESSION_DEPTH"] += 1
    if has_limits and not environ.get("AMPLIHACK_MAX_DEPTH"):
        counts["AMPLIHACK_MAX_DEPTH"] = min(counts["AMPLIHACK_MAX_DEPTH"], counts["AMPLIHACK_SESSION_DEPTH"])
    depth, most = counts["AMPLIHACK_SESSION_DEPTH"], counts["AMPLIHACK_MAX_DEPTH"]
    if depth > most:
        raise InputError(f"The job's agents would be {depth} deep, and AMPLIHACK_MAX_DEPTH is {most}.")
    return {name: str(count) for name, count in counts.items()}
