"""What a workstream is told of those that it needs. What does not fit into a message is in files."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from inspan_core.run.need import NeedReport
from inspan_worker.files import vacate
from inspan_worker.prompts import paragraphs

MOST_CHARACTERS = 60_000
MOST_SHOWN = 100
"""With more, the share of each would say nothing."""
CUT_SHORT = " [cut short]"
FOLDER = "needs"
MOST_NAME_BYTES = 200


@dataclass(frozen=True)
class NeedReports:
    text: str = ""
    """At most MOST_CHARACTERS."""
    count: int = 0
    folder: Path | None = None
    """Where each report is whole, if `text` leaves anything out."""

    @classmethod
    def of(cls, reports: Iterable[NeedReport], scratch: Callable[[], Path]) -> Self:
        """`scratch` returns a folder that the agent can read. No more than the start of each report stays in memory."""
        unwritten: list[NeedReport] = []
        shown: list[NeedReport] = []
        count = characters = 0
        is_whole = True
        for count, report in enumerate(reports, 1):
            characters += len(_in_words(report)) + len("\n\n")
            is_whole = characters <= MOST_CHARACTERS
            if is_whole or count <= MOST_SHOWN:
                shown.append(_shortened(report, MOST_CHARACTERS))
            unwritten.append(report)
            while unwritten and not is_whole:
                _write(unwritten.pop(), scratch())
        if is_whole:
            return cls(paragraphs(*map(_in_words, shown)), count)
        return cls(_fitted(shown[:MOST_SHOWN]), count, scratch() / FOLDER)


def _in_words(report: NeedReport) -> str:
    return paragraphs(f"## {report.id}", report.answer, report.facts)


def _write(report: NeedReport, scratch: Path) -> None:
    name = report.id
    if len(name.encode()) > MOST_NAME_BYTES:
        name = f"{name[: MOST_NAME_BYTES // 4]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    vacate(scratch, f"{FOLDER}/{name}.md").write_text(_in_words(report) + "\n", encoding="utf-8", errors="replace")


def _fitted(reports: Sequence[NeedReport]) -> str:
    headings = sum(len(_in_words(replace(report, answer=".", facts="."))) + len("\n\n") for report in reports)
    lengths = [len(text) for report in reports for text in (report.answer, report.facts)]
    share = _fair_share(lengths, MOST_CHARACTERS - headings)
    return paragraphs(*(_in_words(_shortened(report, share)) for report in reports))


def _fair_share(lengths: Sequence[int], room: int) -> int:
    """Return how long a text may be. What the short ones leave goes to the long ones."""
    for index, length in enumerate(sorted(lengths)):
        share = room // (len(lengths) - index)
        if length > share:
            return share
        room -= length
    return max(lengths)


def _shortened(report: NeedReport, most: int) -> NeedReport:
    def cut(text: str) -> str:
        return text if len(text) <= most else text[: most - len(CUT_SHORT)] + CUT_SHORT

    return replace(report, answer=cut(report.answer), facts=cut(report.facts))
