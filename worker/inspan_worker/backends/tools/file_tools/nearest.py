"""What an edit may have meant, when its `old` is not in the file."""

import re
from collections.abc import Sequence

from .showing import listed, numbered
from .text_file import lines_of

LINE_NUMBER = re.compile(r"^ *\d+\t", re.MULTILINE)
WORD = re.compile(r"\w+|\S")
COMPARED_CHARACTERS = 1000
VOTING_LINES = 50
MOST_VOTES = 1000
COMPARED_PASSAGES = 10
LEAST_LIKENESS = 0.5
PASSAGE_ROOM = 6000


def nearest_match(text: str, old: str, new: str) -> str:
    hints = []
    if LINE_NUMBER.match(old):
        hints.append("Leave out the line numbers that `read` shows.")
        old = LINE_NUMBER.sub("", old)
    lines, wanted = lines_of(text), lines_of(old.strip("\r\n"))
    if new.strip() and new in "\n".join([*lines, ""]):
        hints.append("`new` is there already.")
    start = _most_alike(lines, wanted)
    if start is None:
        return " ".join([*hints, "Nothing in it is like `old`: read the file again."])
    stop = start + len(wanted)
    if _without_spaces(wanted) in _without_spaces(lines[start:stop]) and not hints:
        hints.append("Only white space differs.")
    passage = listed(numbered(lines, start - 1, stop + 1), PASSAGE_ROOM)
    return " ".join([*hints, f"The nearest match is:\n{passage}"])


def _most_alike(lines: Sequence[str], wanted: Sequence[str]) -> int | None:
    """Return where the passage starts. Comparing each passage letter by letter would take minutes in a long file."""
    import difflib

    text = _without_spaces(wanted)[:COMPARED_CHARACTERS]
    if not text:
        return None

    def likeness(start: int) -> tuple[float, float]:
        """How much of `wanted` is there, which may be part of a line; then how little else is."""
        passage = _without_spaces(lines[start : start + len(wanted)])[:COMPARED_CHARACTERS]
        matcher = difflib.SequenceMatcher(None, text, passage, autojunk=False)
        shared = sum(block.size for block in matcher.get_matching_blocks() if block.size >= min(3, len(text)))
        return shared / len(text), matcher.ratio()

    scores = {start: likeness(start) for start in _likely_starts(lines, wanted)}
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best is not None and scores[best][0] >= LEAST_LIKENESS else None


def _likely_starts(lines: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Each word that the two share votes for the start that would line them up, and a rare word counts for more."""
    places: dict[str, list[int]] = {}
    for index, line in enumerate(lines):
        for word in set(WORD.findall(line)):
            places.setdefault(word, []).append(index)
    votes: dict[int, float] = {}
    for offset, line in enumerate(wanted[:VOTING_LINES]):
        for word in dict.fromkeys(WORD.findall(line)):
            found = places.get(word) or _places_of_similar(word, places)
            for index in found[:MOST_VOTES]:
                start = max(0, index - offset)
                votes[start] = votes.get(start, 0) + 1 / len(found)
    return sorted(votes, key=votes.__getitem__, reverse=True)[:COMPARED_PASSAGES]


def _places_of_similar(word: str, places: dict[str, list[int]]) -> list[int]:
    """A misspelt word seldom has both of its ends wrong."""
    start, end = word[:4].lower(), word[-4:]
    similar = [other for other in places if other[:4].lower() == start or other.endswith(end)]
    return [index for other in similar for index in places[other]]


def _without_spaces(lines: Sequence[str]) -> str:
    return "".join("".join(lines).split())
