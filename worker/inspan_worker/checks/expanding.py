"""Filling in the variables of a script or a build file, where each may hold the one before it many times."""

import re
from collections.abc import Callable

MOST_FILLED_CHARACTERS = 100_000


def expanded(text: str, variable: re.Pattern[str], value_of: Callable[[re.Match[str]], str]) -> str:
    """Past the limit a variable is empty. The text's own words all stay."""
    room = MOST_FILLED_CHARACTERS

    def within_room(found: re.Match[str]) -> str:
        nonlocal room
        value = value_of(found)[:room] if room else ""
        room -= len(value)
        return value

    return variable.sub(within_room, text)
