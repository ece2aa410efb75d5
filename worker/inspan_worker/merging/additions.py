"""Whether two additions at one place can both be kept, and in which order."""

import re
from pathlib import PurePosixPath

from inspan_worker.merging.hunks import Hunk
from inspan_worker.merging.names import headings, is_prose, names_in_code

WORD = re.compile(r"\w+")
KEYWORDS = frozenset(
    """
    break catch continue default do done else end endif err error esac except false fi finally if nil none null ok pass
    raise return self then this true try
    """.split()  # noqa: SIM905
)
OPENS_ANY_ENTRY = re.compile(r"@[\w.]+(\(|\(\))?$|#\[\w+\]$|\[\[[\w.-]+\]\]$|</[\w:.-]+>$")
"""A plain decorator or attribute, a table of an array, or a closing tag."""
SECTION = re.compile(r"\[.+\]$")
HAS_SECTIONS = (".toml", ".ini", ".cfg")
LEAST_WORDS_INSIDE = 4


def in_order(path: str, hunk: Hunk, before: bytes) -> tuple[bytes, bytes] | None:
    """Return the two blocks as they are to follow the text `before`. What has landed is first, if it can be."""
    if hunk.base:
        return None
    landed, work = _lines(hunk.landed), _lines(hunk.work)
    if _distinctive(landed, before) & _distinctive(work, before) or _names(path, landed) & _names(path, work):
        return None
    if _can_follow(path, landed, work, before):
        return hunk.landed, hunk.work
    if _can_follow(path, work, landed, before):
        return hunk.work, hunk.landed
    return None


def _lines(block: bytes) -> list[str]:
    return [line.rstrip() for line in block.decode(errors="surrogateescape").split("\n") if line.strip()]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _outermost(lines: list[str]) -> list[str]:
    least = min(map(_indent, lines), default=0)
    return [line.strip() for line in lines if _indent(line) == least]


def _distinctive(lines: list[str], before: bytes) -> set[str]:
    """Return the lines that, if both sides have them, show that both have done the same thing.

    Inside a block that takes more: short lines, and those that the file already has, are only its idiom.
    """
    outermost, found = set(_outermost(lines)), set()
    for line in map(str.strip, lines):
        words = set(WORD.findall(line.lower())) - KEYWORDS
        if not words or OPENS_ANY_ENTRY.match(line):
            continue
        if line in outermost or (
            len(words) >= LEAST_WORDS_INSIDE and line.encode(errors="surrogateescape") not in before
        ):
            found.add(line)
    return found


def _names(path: str, lines: list[str]) -> set[str]:
    if is_prose(path):
        return set(headings(lines).values())
    sections = _sections(path, lines)
    own = lines[: min(sections, default=len(lines))]  # the keys after that are another section's
    tables = {name for name in sections.values() if not name.startswith("[[")}
    return tables | names_in_code(_outermost(own))


def _sections(path: str, lines: list[str]) -> dict[int, str]:
    """Return each line that begins a section, by its number."""
    if is_prose(path):
        return headings(lines)
    if PurePosixPath(path).suffix in HAS_SECTIONS:
        return {number: line for number, line in enumerate(lines) if SECTION.match(line)}
    return {}


def _can_follow(path: str, first: list[str], second: list[str], before: bytes) -> bool:
    """The second block was written to follow `before`, and has to mean the same after the first."""
    if not (first and second):
        return True
    if _indent(second[0]) > min(map(_indent, first)):  # it would become part of the first
        return False
    if _sections(path, first) and 0 not in _sections(path, second):
        return False
    lacks_comma = before.rstrip().endswith((b",", b"[")) and "," not in first[-1]
    return is_prose(path) or not lacks_comma  # to Python, two strings with no comma between them are one
