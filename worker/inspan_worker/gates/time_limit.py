"""When a gate counts as hanging. Its measure is the longest time that it has been green in, as on the base."""

from inspan_core.ledger.trial_claim import UsualTime

GENEROUS_MULTIPLE = 10
LEAST_S = 60
LEAST_AFTER_RED_S = 600
"""Of silence. A red run may have ended at its first line, so its time says little of a green one."""
MULTIPLE_WHILE_IT_PRINTS = 3
"""A cold build on another machine may take far longer than a warm one did, but it does not do so in silence."""
HASTY_MULTIPLE = 3
HASTY_MARGIN_S = 2


def longest_s(green_s: float) -> float:
    """Return the limit of one that keeps printing."""
    return MULTIPLE_WHILE_IT_PRINTS * max(GENEROUS_MULTIPLE * green_s, LEAST_S)


def is_overdue(running_s: float, silent_s: float, usual: UsualTime, *, is_hasty: bool, has_timeout: bool) -> bool:
    """`is_hasty` is for the search after a hang. `has_timeout` says that the job has a `gate_timeout`."""
    if usual.green_s is not None and is_hasty:
        return running_s > HASTY_MULTIPLE * usual.green_s + HASTY_MARGIN_S
    if has_timeout:
        return False
    if usual.green_s is None:
        return usual.red_s is not None and silent_s > max(GENEROUS_MULTIPLE * usual.red_s, LEAST_AFTER_RED_S)
    limit_s = max(GENEROUS_MULTIPLE * usual.green_s, LEAST_S)
    if silent_s < limit_s / 2:
        limit_s = longest_s(usual.green_s)
    return running_s > limit_s
