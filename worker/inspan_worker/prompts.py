"""Prompts are text files beside the code that uses them."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from string import Template

MOST_NAMED = 20


def fill(folder: Path, name: str, /, **values: object) -> str:
    return Template(read(folder, name)).substitute(values)


@cache
def read(folder: Path, name: str) -> str:
    return (folder / f"{name}.md").read_text().strip()


def paragraphs(*texts: str) -> str:
    """Join the texts that are not empty."""
    return "\n\n".join(filter(None, texts))


def printable(paths: str) -> str:
    """A file's name need not be UTF-8."""
    return os.fsencode(paths).decode(errors="backslashreplace")


def some(names: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(names))
    named = printable(", ".join(distinct[:MOST_NAMED]))
    if len(distinct) > MOST_NAMED:
        return f"{named} and {len(distinct) - MOST_NAMED} more"
    return named
