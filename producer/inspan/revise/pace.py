"""How long a watch waits between two looks at GitHub."""

FIRST_WAIT_S = 2.0
LONGEST_WAIT_S = 60.0
WAIT_S_FOR_EACH_MORE = 6.0
"""A look at a pull request makes three REST calls. This keeps a watch below half of a login's 5,000 in an hour."""


def quiet_wait_s(quiet_looks: int, pull_requests: int) -> float:
    """
    >>> [quiet_wait_s(looks, 1) for looks in (0, 1, 4, 5, 9999)], quiet_wait_s(0, 101)
    ([2.0, 4.0, 32.0, 60.0, 60.0], 600.0)
    """
    doubled_s = FIRST_WAIT_S * 2.0 ** min(quiet_looks, 10)
    return max(min(doubled_s, LONGEST_WAIT_S), WAIT_S_FOR_EACH_MORE * (pull_requests - 1))
