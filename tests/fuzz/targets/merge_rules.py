"""No rule drops, doubles or reorders a side's lines, and git's markers are read as they were meant."""

from inspan_worker.merging import hunks, pins
from inspan_worker.merging.hunks import MARKER_SIZE, Hunk, lines_of
from inspan_worker.merging.joining import join
from inspan_worker.merging.rules import TOOL_OF

PATHS = ["a.txt", "a.py", "a.json", "a.toml", "a.yaml", "a.xml", "a.md", *TOOL_OF]
SEEDS = [
    "0a\n\fb\n\f\fc\n\fd\n\fe\fe\ff",
    "0a\n\fb\r\nc\fb\fb\r\nd",
    "1import a\n\fdef b():\n    pass\n\f\ffrom c import (d, e as f)\n\f",
    '2[\n\f"a",\n\f\f"b",\n\f1]',
    "3\f[a]\nb = 1\n\f\f[[c]]\n\f",
    "4a:\n\f  - b\n\f\f  - c\n\f",
    "5<a>\n\f<b/>\n\f\f<c/>\n\f</a>",
    "6\f# A\n\f\fB\n===\n\f",
    '7\f[[package]]\nname = "a"\nversion = "1"\n\f\f[[package]]\nname = "b"\n\f[metadata]\n',
    "<\fa:\n  version 1\n\n\f\fb v1.0.0/go.mod h\n\f",
]
WORDS = ["\r\n", "\n\n", "import ", "def ", "func (a *A) ", "case ", " = 1", "%YAML 1.", '"\\U', "=======\n", "[" * 50]


def check(data):
    """The first byte picks the file's name. Then come shared text and the three versions of a hunk, in turns."""
    if not data or hunks.has_long_rule(data):
        return
    path, parts = PATHS[(data[0] - ord("0")) % len(PATHS)], data[1:].split(b"\f")
    parts += [b""] * ((1 - len(parts)) % 4)
    pieces = [ended(parts[0])]
    for start in range(1, len(parts), 4):
        pieces += [Hunk(*map(ended, parts[start : start + 3])), ended(parts[start + 3])]
    if any(hunk.landed == hunk.work for hunk in pieces[1::2]):  # which is no conflict to git
        return
    sides = [b"".join(pieces[:1] + version(pieces[1:], side)) for side in ("landed", "base", "work")]
    if len(parts) > 1 and not parts[-1]:  # a file may end in a hunk, and with no newline
        sides = [side[:-1] if part != ended(part) else side for side, part in zip(sides, parts[-4:-1], strict=True)]
    whole = Hunk(*sides)

    assert hunks.split(as_git_writes(pieces)) == pieces
    assert hunks.relabelled(as_git_writes(pieces)) == hunks.marked(pieces)
    for side in ("landed", "base", "work"):
        assert b"".join(version(hunks.as_one_hunk(whole), side)) == getattr(whole, side)
    pins.starting_point(path, whole, pieces)
    for only_additions in (True, False):
        if (joined := join(path, pieces, whole, only_additions=only_additions)) is not None:
            assert holds(joined, whole.landed) and holds(joined, whole.work)
            assert len(joined) <= sum(map(len, version(pieces, "landed"))) + sum(
                len(hunk.work) for hunk in pieces[1::2]
            )


def ended(text):
    return text + b"\n" if text and not text.endswith(b"\n") else text


def version(pieces, side):
    return [getattr(piece, side) if isinstance(piece, Hunk) else piece for piece in pieces]


def as_git_writes(pieces):
    text = pieces[0]
    for hunk, shared in zip(pieces[1::2], pieces[2::2], strict=True):
        text += b"<" * MARKER_SIZE + b" a\n" + hunk.landed + b"|" * MARKER_SIZE + b" b\n" + hunk.base
        text += b"=" * MARKER_SIZE + b"\n" + hunk.work + b">" * MARKER_SIZE + b" c\n" + shared
    return text


def holds(text, side):
    """Whether it has all of a side's lines in their order. The end of a last line may differ."""
    lines = (line.rstrip(b"\r\n") for line in lines_of(text))
    return all(line.rstrip(b"\r\n") in lines for line in lines_of(side) if line.strip(b"\r"))
