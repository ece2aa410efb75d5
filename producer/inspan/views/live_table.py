"""A run's workstreams on a terminal, drawn again as they change."""

import time
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from inspan.views import summary
from inspan.views.text import dollars, duration
from inspan_core.run.results import ENDED, RunResult, WorkstreamResult

STYLES = {"running": "cyan", "asking": "yellow", "landing": "magenta", "failed": "red", "done": "green"}
URGENT_FIRST = ["asking", "failed", "running", "landing", "ready", "waiting", "cancelled", "skipped", "done", "dropped"]
LINES_BESIDE_ROWS = 5


class LiveTable:
    def __init__(self, result: RunResult, *, err: bool) -> None:
        self._workstreams = {workstream.id: workstream for workstream in result.workstreams}
        self._created_at = result.created_at
        self._cost_usd = result.known_cost_usd
        self._console = Console(stderr=err)
        self._live = Live(console=self._console, get_renderable=self._picture, refresh_per_second=4)

    def __enter__(self) -> Self:
        self._live.start(refresh=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def busy(self) -> list[str]:
        """Return the workstreams that change without moving: what they do and cost."""
        return [shown.id for shown in self._workstreams.values() if shown.state in ("running", "landing")]

    def update(self, part: RunResult, asked: set[str]) -> None:
        """Take in some workstreams, which may be new to the run. A chore that was `asked` for is left out once done."""
        self._cost_usd = part.known_cost_usd
        for name in asked.difference(workstream.id for workstream in part.workstreams):
            self._workstreams.pop(name, None)
        for workstream in part.workstreams:
            self._workstreams[workstream.id] = workstream

    def _picture(self) -> Group:
        everything = list(self._workstreams.values())
        room = max(self._console.height - LINES_BESIDE_ROWS, 3)
        shown = everything
        if len(everything) > room:
            shown = sorted(everything, key=lambda workstream: URGENT_FIRST.index(workstream.state))[:room]
        return Group(_table(shown), Text(), self._footer(everything, len(everything) - len(shown)))

    def _footer(self, everything: list[WorkstreamResult], hidden: int) -> Table:
        ended = sum(workstream.state in ENDED for workstream in everything)
        totals = f"{ended}/{len(everything)}  {duration(time.time() - self._created_at)}"
        if self._cost_usd:
            totals += f"  {dollars(self._cost_usd)} so far"
        if hidden:
            totals += f"  ({hidden} not shown)"
        footer = Table.grid(padding=(0, 2))
        footer.add_row(ProgressBar(len(everything), ended, width=32), Text(totals))
        return footer


def _table(workstreams: list[WorkstreamResult]) -> Table:
    table = Table(box=None, pad_edge=False, expand=True, header_style="dim")
    for heading in summary.HEADINGS:
        table.add_column(heading, no_wrap=True, overflow="ellipsis", ratio=None if heading else 1)
    for workstream in workstreams:
        name, state, *rest = summary.row(workstream)
        table.add_row(Text(name), Text(state, STYLES.get(state, "dim")), *map(Text, rest))
    return table
