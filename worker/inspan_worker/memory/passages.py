"""Cutting a text into passages, which a search returns, and chunks of them, which the model reads."""

import re
from collections.abc import Iterator, Sequence

from inspan_core.facts.fact import Fact

PASSAGE_CHARACTERS = 900
CHUNK_CHARACTERS = 8000
BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"\n", r"[.!?]\s|[\u3002\uff01\uff1f]", r"\s")]


def split(text: str) -> Iterator[str]:
    """Yield all of a text but the space between passages. Each ends at the strongest break in its last two thirds."""
    text, start = text.replace("\r\n", "\n"), 0
    while start < len(text):
        end = start + PASSAGE_CHARACTERS
        if end < len(text):
            found = (list(pattern.finditer(text, start + PASSAGE_CHARACTERS // 3, end)) for pattern in BREAKS)
            end = next((matches[-1].end() for matches in found if matches), end)
        if passage := text[start:end].rstrip().lstrip("\n"):
            yield passage
        start = end


def chunks(passages: Sequence[Fact]) -> list[list[Fact]]:
    grouped: list[list[Fact]] = []
    room = 0
    for passage in passages:
        if len(passage.text) > room:
            grouped.append([])
            room = CHUNK_CHARACTERS
        grouped[-1].append(passage)
        room -= len(passage.text)
    return grouped
