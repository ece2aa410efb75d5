"""Lines as the model sees them. Whatever is cut is counted."""

from collections.abc import Iterable, Sequence

ROOM = 28_000
"""Characters of one result. With its notes, that stays under the limit at which any tool's output loses its middle."""
LONGEST_LINE = 2000


def shortened(line: str, most: int, around: int = 0) -> str:
    if len(line) <= most:
        return line
    start = max(0, min(around - most // 4, len(line) - most))
    rest = len(line) - start - most
    before = f"[{start:,} characters before] " if start else ""
    after = f" [{rest:,} more characters]" if rest else ""
    return before + line[start : start + most] + after


def numbered(lines: Sequence[str], start: int, stop: int, longest: int = LONGEST_LINE) -> list[str]:
    """Return as many of `lines[start:stop]` as there is room for."""
    indexes = range(max(start, 0), min(stop, len(lines)))
    return fitting(f"{index + 1}\t{shortened(lines[index], longest)}" for index in indexes)


def fitting(lines: Iterable[str], room: int = ROOM) -> list[str]:
    kept = []
    for line in lines:
        room -= len(line) + 1
        if room < 0:
            break
        kept.append(line)
    return kept


def listed(lines: Sequence[str], room: int = ROOM) -> str:
    kept = fitting(lines, room)
    if len(kept) < len(lines):
        kept.append(f"[and {len(lines) - len(kept):,} more]")
    return "\n".join(kept)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
