"""Durations as people write them."""

import re

SECONDS_IN = {"d": 86400, "h": 3600, "m": 60, "s": 1}
SPAN = r"(\d+(?:\.\d+)?)\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*"


def seconds_of(text: str) -> float | None:
    """Read a form such as 90m or 1h30m. Return None for any other."""
    text = text.strip().lower()
    if not re.fullmatch(f"({SPAN})+", text):
        return None
    return sum(float(number) * SECONDS_IN[unit[0]] for number, unit in re.findall(SPAN, text))
