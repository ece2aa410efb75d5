"""Shortening a text of any length to its first failure and its end, in bounded memory."""

import re
from dataclasses import dataclass

from inspan_worker.process.failure_signs import SIGNS

MOST_CHARACTERS = 8000
ROOM = MOST_CHARACTERS - 120
"""What is left beside two notes of what is left out."""
FAILURE_CHARACTERS = 4000
LEAD_CHARACTERS = 1200
"""Of those, how many come before the sign: pytest and `go test -v` print the cause first."""
LONGEST_LINE = 300
"""A cut moves this far at most to fall between two lines."""
LEFT_OUT = re.compile(r"^\[\.\.\. [\d,]+ characters left out \.\.\.\]$", re.MULTILINE)


def left_out(characters: int) -> str:
    return f"[... {characters:,} characters left out ...]\n" if characters else ""


def end_of(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    start = len(text) - most
    return text[text.find("\n", start - 1, min(start + LONGEST_LINE, len(text) - 1)) + 1 or start :]


@dataclass
class Passage:
    start: int
    text: str


class Excerpt:
    def __init__(self) -> None:
        self._length = 0
        self._end = ""
        self._failures: dict[re.Pattern[str], Passage] = {}
        """Around the first match of each sign."""

    def add(self, text: str) -> None:
        for passage in self._failures.values():
            passage.text += text[: FAILURE_CHARACTERS - len(passage.text)]
        is_all = len(self._end) == self._length
        recent = self._end + text
        # A sign may have several lines, of which the first came earlier.
        search_from = max(0, len(self._end) - LONGEST_LINE)
        self._length += len(text)
        self._end = recent[-MOST_CHARACTERS:]
        for sign in SIGNS:
            if sign not in self._failures and (found := sign.search(f"\n{recent}" if is_all else recent, search_from)):
                start = found.start() - len(end_of(recent[: found.start()], LEAD_CHARACTERS))
                position = self._length - len(recent) + start
                self._failures[sign] = Passage(position, recent[start : start + FAILURE_CHARACTERS])

    def text(self) -> str:
        """Return at most MOST_CHARACTERS."""
        if self._length <= MOST_CHARACTERS:
            return self._end
        failure = self._failure_before(self._length - (ROOM - FAILURE_CHARACTERS))
        if not failure or failure.start >= self._length - ROOM:
            end = end_of(self._end, ROOM)
            return left_out(self._length - len(end)) + end
        first = failure.text[: failure.text.rfind("\n", -LONGEST_LINE) + 1 or None]
        end = end_of(self._end, ROOM - len(first))
        between = self._length - len(end) - len(first) - failure.start
        line_end = "" if first.endswith("\n") else "\n"
        return left_out(failure.start) + first + line_end + left_out(between) + end

    def _failure_before(self, position: int) -> Passage | None:
        """A later one is in the end anyway, which leaves room for a less sure one."""
        passages = (self._failures[sign] for sign in SIGNS if sign in self._failures)
        return next((passage for passage in passages if passage.start < position), None)
