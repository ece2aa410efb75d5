"""A text as git leaves it after a conflict: what it has merged, and the hunks that it could not."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

MARKER_SIZE = 500
MOST_NESTING = 10
"""Git makes the markers longer for a conflict around a conflict."""
LANDED, BASE, WORK = b"<<<<<<< landed", b"||||||| base", b">>>>>>> this work"


@dataclass(frozen=True)
class Hunk:
    """One place, as each version has it. Where both sides have only added lines, `base` is empty."""

    landed: bytes
    base: bytes
    work: bytes


Piece = bytes | Hunk


def lines_of(text: bytes) -> list[bytes]:
    """As to git, only a line feed ends a line."""
    return io.BytesIO(text).readlines()


def has_hunks(text: bytes) -> bool:
    return b"<" * MARKER_SIZE in text


def has_long_rule(text: bytes) -> bool:
    """Whether one of a file's own lines could be taken for a marker."""
    return any(character * MARKER_SIZE in text for character in (b"<", b"|", b"=", b">"))


def split(text: bytes, size: int = MARKER_SIZE) -> list[Piece]:
    hunk = rb"^<{%d} [^\n]*\n(.*?)^\|{%d} [^\n]*\n(.*?)^={%d}\r?\n(.*?)^>{%d} [^\n]*\n" % ((size,) * 4)
    parts = re.split(hunk, text, flags=re.MULTILINE | re.DOTALL)
    pieces: list[Piece] = [parts[0]]
    for start in range(1, len(parts), 4):
        pieces += [Hunk(*parts[start : start + 3]), parts[start + 3]]
    return pieces


def marked(pieces: Sequence[Piece]) -> bytes:
    """Return the text with the usual markers, each with a label."""
    return b"".join(_marked(piece) if isinstance(piece, Hunk) else piece for piece in pieces)


def relabelled(text: bytes) -> bytes:
    """Return git's text with the usual markers. Its labels are commits, which say nothing to an agent."""
    for size in range(MARKER_SIZE, MARKER_SIZE + MOST_NESTING):
        if b"<" * size in text:
            text = marked(split(text, size))
    return text


def as_one_hunk(whole: Hunk) -> list[Piece]:
    """Return three versions of a file as one conflict, from where they first differ to where they last do."""
    versions = [lines_of(text) for text in (whole.landed, whole.base, whole.work)]
    start = _count_shared(versions)
    end = _count_shared([lines[start:][::-1] for lines in versions])
    hunk = Hunk(*(b"".join(lines[start : len(lines) - end]) for lines in versions))
    landed = versions[0]
    return [b"".join(landed[:start]), hunk, b"".join(landed[len(landed) - end :])]


def _count_shared(versions: Sequence[Sequence[bytes]]) -> int:
    count = 0
    for lines in zip(*versions, strict=False):
        if len(set(lines)) > 1:
            break
        count += 1
    return count


def _marked(hunk: Hunk) -> bytes:
    end = b"\r\n" if b"\r\n" in hunk.landed + hunk.work else b"\n"
    text = b""
    for marker, block in ((LANDED, hunk.landed), (BASE, hunk.base), (b"=======", hunk.work)):
        text += marker + end + block
        if not text.endswith(b"\n"):
            text += end
    return text + WORK + end
