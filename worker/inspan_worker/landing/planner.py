"""Which work to try together. These are plain functions, which know nothing of git or Redis."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Failure = TypeVar("Failure")

MOST_TO_LEAVE_OUT_IN_TURN = 16


def bisect(count: int, test: Callable[[int, Failure | None], Failure | None]) -> tuple[int, Failure | None]:
    """Return how many of a batch are green together, from its start; and the failure that the next one brings.

    `test` tries so many from the start, and is shown the latest failure.
    """
    failure = test(count, None)
    if failure is None:
        return count, None
    green, red = 0, count
    while red - green > 1:
        middle = (green + red) // 2
        found = test(middle, failure)
        if found is None:
            green = middle
        else:
            red, failure = middle, found
    return green, failure


def combinations(held: Sequence[Item]) -> Iterator[list[Item]]:
    """No held work turns the branch green alone. So try all of it together, and then all but one, the latest first."""
    if len(held) > 1:
        yield list(held)
    if 2 < len(held) <= MOST_TO_LEAVE_OUT_IN_TURN:
        for left_out in reversed(range(len(held))):
            yield [*held[:left_out], *held[left_out + 1 :]]
