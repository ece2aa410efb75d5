"""The two rules for text. Both keep each side's block whole: git's own union folds the lines that they share."""

from collections.abc import Sequence

from inspan_worker.merging import additions
from inspan_worker.merging.hunks import Hunk, Piece, lines_of
from inspan_worker.merging.parsing import parses


def join(path: str, pieces: Sequence[Piece], whole: Hunk, *, only_additions: bool) -> bytes | None:
    """Return the file with both sides of each hunk, or None if that is for an agent. `whole` has its three versions."""
    text, last_side = b"", b"\n"
    for piece in pieces:
        if not isinstance(piece, Hunk):
            text += piece
            continue
        is_last = piece is pieces[-2] and not pieces[-1]
        if is_last and not whole.base.endswith(b"\n"):
            kept, piece = _without_last_line(piece)
            text += kept
        blocks = additions.in_order(path, piece, text) if only_additions else (piece.landed, piece.work)
        if not blocks:
            return None
        text += b"".join(blocks)
        if is_last and blocks[1]:
            last_side = whole.work if blocks[1] is piece.work else whole.landed
        elif is_last:
            last_side = whole.landed

    if not last_side.endswith(b"\n"):  # git has ended its last line, to put a marker after it
        text = text.removesuffix(b"\n").removesuffix(b"\r")
    if not parses(path, text) and (parses(path, whole.landed) or parses(path, whole.work)):
        return None
    return text


def _without_last_line(hunk: Hunk) -> tuple[bytes, Hunk]:
    """Whoever adds to a file that has no final newline seems to change its last line too. Return that line apart."""
    line = hunk.base
    if len(lines_of(line)) == 1 and hunk.landed.startswith(line) and hunk.work.startswith(line):
        return line, Hunk(hunk.landed.removeprefix(line), b"", hunk.work.removeprefix(line))
    return b"", hunk
