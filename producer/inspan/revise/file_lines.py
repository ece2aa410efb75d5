"""The lines that a comment or a failed check is about."""

import re
from collections.abc import Collection
from dataclasses import dataclass

MOST_PLACES = 20
NAMED_LINE = re.compile(
    r'File "(?P<quoted>[^"\n]+)", line (?P<quoted_line>\d{1,9})'  # a traceback of Python
    r"|(?<![\w./\\@+-])(?P<path>[\w./\\@+-]++)[:(](?P<line>\d{1,9})"  # path:12, and path(12,3) of tsc
)


@dataclass(frozen=True)
class FileLines:
    path: str
    first_line: int | None = None
    last_line: int | None = None
    """None for the whole file."""
    removed_text: str | None = None
    """Where the lines are some that the pull request removes: the last of them, or empty if that is not known."""

    def __str__(self) -> str:
        if self.last_line is None:
            return self.path
        if self.first_line == self.last_line:
            return f"{self.path}:{self.last_line}"
        return f"{self.path}:{self.first_line}-{self.last_line}"


def places_in(text: str, paths: Collection[str]) -> list[FileLines]:
    """Return the lines of these files that a text names, in its order.

    >>> [str(place) for place in places_in("/ci/src/a.py:3: error, from lib.py:9", ["src/a.py"])]
    ['src/a.py:3']
    """
    places = []
    for found in NAMED_LINE.finditer(text):
        line = int(found["quoted_line"] or found["line"])
        path = _meant_path(found["quoted"] or found["path"], paths)
        if path and line:
            places.append(FileLines(path, line, line))
    return list(dict.fromkeys(places))[:MOST_PLACES]


def _meant_path(named: str, paths: Collection[str]) -> str | None:
    """A tool names a file from the root of its machine, or from the folder that it ran in."""
    named = named.replace("\\", "/").removeprefix("./")
    if named in paths:
        return named
    if named.startswith("/") and (endings := [path for path in paths if named.endswith(f"/{path}")]):
        return max(endings, key=len)
    longer = [path for path in paths if path.endswith(f"/{named}")]
    return longer[0] if len(longer) == 1 else None
