"""The lines that match a pattern: as many as there is room for, and a count of all."""

import re
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .patterns import spans_lines
from .refusal import Refusal
from .showing import counted, fitting, listed, shortened
from .text_file import BinaryFile, TextFile, lines_of

MATCHES_ROOM = 20_000
NOTE_ROOM = 2000
LONGEST_LINE = 400
MOST_FILE_S = 3
"""Of processor time. A pattern that starts with `.*` takes hours on a minified file."""


class Findings:
    def __init__(self, regex: re.Pattern[str], paths: Sequence[str], context: int) -> None:
        self.matching_lines = 0
        self._regex = regex
        self._context = context
        self._searched = 0
        self._room = MATCHES_ROOM
        self._shown: list[str] = []
        self._not_all_shown: list[str] = []
        self._binary: list[str] = []
        self._not_searched: list[str] = []
        for path in paths:
            try:
                self._search(path)
            except BinaryFile:
                self._binary.append(path)
            except Refusal as refusal:
                self._not_searched.append(str(refusal))
            except OSError as error:
                self._not_searched.append(f"{path}: {error.strerror}")

    def text(self) -> str:
        parts = self._shown or [f"No match in {counted(self._searched, 'file')}."]
        if self._not_all_shown:
            heading = f"[{self.matching_lines:,} lines match. Narrow the search to see the rest, which are in:]"
            parts = [*self._shown, heading, listed(self._not_all_shown, NOTE_ROOM)]
        if self._not_searched:
            parts = [*parts, "[Not searched:]", listed(self._not_searched, NOTE_ROOM)]
        if self._binary and not self.matching_lines:
            parts = [*parts, "[Binary, and not searched:]", listed(self._binary, NOTE_ROOM // 10)]
        return "\n".join(parts)

    def _search(self, path: str) -> None:
        lines = lines_of(TextFile(path).text)
        with _time_limit(path):
            columns = dict(_matches(self._regex, lines))
        self._searched += 1
        self.matching_lines += len(columns)
        if not columns:
            return
        is_whole = not self._not_all_shown and self._show(path, lines, columns)
        if not is_whole:
            self._not_all_shown.append(f"{path} ({counted(len(columns), 'line')})")

    def _show(self, path: str, lines: Sequence[str], columns: dict[int, int]) -> bool:
        """Return whether there was room for all."""
        indexes: set[int] = set()
        for index in columns:
            indexes.update(range(max(0, index - self._context), min(len(lines), index + self._context + 1)))

        def line_at(index: int) -> str:
            sign = ":" if index in columns else "-"
            return f"{path}{sign}{index + 1}{sign}{shortened(lines[index], LONGEST_LINE, columns.get(index, 0))}"

        shown = fitting(map(line_at, sorted(indexes)), self._room)
        self._shown += shown
        self._room -= sum(len(line) + 1 for line in shown)
        return len(shown) == len(indexes)


def _matches(regex: re.Pattern[str], lines: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield the index of each line that matches, and the column."""
    if not spans_lines(regex):
        for index, found in enumerate(map(regex.search, lines)):
            if found:
                yield index, found.start()
        return
    text = "\n".join([*lines, ""])
    index = position = 0
    for found in regex.finditer(text):
        index += text.count("\n", position, found.start())
        position = found.start()
        if index < len(lines):
            yield index, position - text.rfind("\n", 0, position) - 1
        for later in range(1, found[0].count("\n", 0, -1) + 1):
            yield index + later, 0


@contextmanager
def _time_limit(path: str) -> Iterator[None]:
    def give_up(*_: object) -> None:
        raise Refusal(f"{path} takes too long with this pattern.")

    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_FILE_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
