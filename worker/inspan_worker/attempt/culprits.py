"""Which landed workstreams a gate is red with. Every question is one run of the gate, so it asks few."""

from collections.abc import Callable, Collection, Sequence, Set


def find_culprits(
    landed: Sequence[str],
    dependants: Callable[[str], Collection[str]],
    is_green_without: Callable[[Set[str]], bool | None],
) -> list[str]:
    """`landed` is in order. The gate is red with all of them, and green with none. None stands for no answer.

    Each culprit is the first with which it turns red. What needs a culprit is left out with it, and is not blamed.
    """
    culprits: list[str] = []
    left_out: set[str] = set()
    green = 0
    while green < len(landed):
        red = len(landed)
        while red - green > 1:
            middle = (green + red) // 2
            is_green = is_green_without(left_out.union(landed[middle:]))
            if is_green is None:
                return culprits
            if is_green:
                green = middle
            else:
                red = middle
        culprits.append(landed[green])
        left_out |= {landed[green], *dependants(landed[green])}
        green = red
        if left_out.issuperset(landed[green:]) or is_green_without(left_out) is not False:
            break
    return culprits
