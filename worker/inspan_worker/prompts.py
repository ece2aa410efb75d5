"""Prompts are text files beside the code that uses them."""

from functools import cache
from pathlib import Path
from string import Template


def fill(folder: Path, name: str, /, **values: object) -> str:
    return Template(read(folder, name)).substitute(values)


@cache
def read(folder: Path, name: str) -> str:
    return (folder / f"{name}.md").read_text().strip()


def paragraphs(*texts: str) -> str:
    """Join the texts that are not empty."""
    return "\n\n".join(filter(None, texts))
