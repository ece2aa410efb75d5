"""Filling `{{name}}` into a recipe's text."""

import json
import re
from collections.abc import Mapping
from typing import Any

from inspan_core.job.size import Size

NAME = r"\{\{\s*([A-Za-z_][\w.-]*)\s*\}\}"
TEMPLATE = re.compile(NAME, re.ASCII)


def text_of(value: Any) -> str:
    """Return a value as a template shows it."""
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def look_up(name: str, context: Mapping[str, Any]) -> Any:
    value: Any = context
    for part in [name] if name in context else name.split("."):
        value = value.get(part) if isinstance(value, Mapping) else None
    return value


def fill(text: str, context: Mapping[str, Any], size: Size) -> str:
    """What is filled in counts towards `size`."""
    shown: dict[str, str] = {}

    def value_of(template: re.Match[str]) -> str:
        name = template[1]
        if name not in shown:
            shown[name] = text_of(look_up(name, context))
        size.add_text(shown[name])
        return shown[name]

    return TEMPLATE.sub(value_of, text)


def fill_values(given: Mapping[str, Any], context: Mapping[str, Any], size: Size) -> dict[str, Any]:
    """Return the context that a step gives its sub-recipe."""
    filled = dict(given)
    for name, value in given.items():
        if isinstance(value, str):
            filled[name] = fill(value, context, size)
    return filled
