"""When a gate counts as hanging. Its measure is the longest time that it has been green in, as on the base."""

GENEROUS_MULTIPLE = 10
LEAST_S = 60
MULTIPLE_WHILE_IT_PRINTS = 3
"""A cold build on another machine may take far longer than a warm one did, but it does not do so in silence."""
HASTY_MULTIPLE = 3
HASTY_MARGIN_S = 2


def is_overdue(running_s: float, silent_s: float, usual_s: float | None, *, is_hasty: bool, has_timeout: bool) -> bool:
    """`is_hasty` is for the search after a hang. `has_timeout` says that the job has a `gate_timeout`."""
    if usual_s is None:
        return False
    if is_hasty:
        return running_s > HASTY_MULTIPLE * usual_s + HASTY_MARGIN_S
    limit_s = max(GENEROUS_MULTIPLE * usual_s, LEAST_S)
    if silent_s < limit_s / 2:
        limit_s *= MULTIPLE_WHILE_IT_PRINTS
    return not has_timeout and running_s > limit_s
