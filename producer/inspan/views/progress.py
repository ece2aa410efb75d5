"""Showing a run while it goes: a live table on a terminal, and plain lines in a pipe."""

import contextlib
import itertools
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from inspan.run import Run
from inspan.views import summary
from inspan.views.text import dollars, duration, one_line, program, say, warn
from inspan_core.ledger.ledger import Unreachable
from inspan_core.run.event import Event
from inspan_core.run.results import ENDED, RunResult

if TYPE_CHECKING:
    from rich.console import RenderableType

GATHER_S = 0.05
OBSTACLES_S = 3
STYLES = {"running": "cyan", "asking": "yellow", "landing": "magenta", "failed": "red", "done": "green"}
FIRST = ["asking", "failed", "running", "landing", "ready", "waiting", "cancelled", "skipped", "done"]


def show(run: Run, worker_wait_s: float, *, err: bool) -> None:
    """Return when the run has ended."""
    reading = run.record.read()
    batches = itertools.chain(
        [_under_way(reading.result)], _with_obstacles(run, run.follow(reading.cursor, worker_wait_s))
    )
    if (sys.stderr if err else sys.stdout).isatty():
        _live(run, reading.result, batches, err)
        return
    for events in batches:
        if lines := [line(event) for event in events if event.kind == "state"]:
            say("\n".join(lines), err=err)
        _alert(run, events)


def line(event: Event) -> str:
    clock = time.strftime("%H:%M:%S", time.localtime(event.at))
    if event.kind in ("state", "run"):
        reason = f" ({one_line(event.text)})" if event.text else ""
        return f"{clock} {event.workstream or 'run'}: {event.state}{reason}"
    mark = {"text": "", "tool": "$ ", "output": "| "}.get(event.kind, f"{event.kind}: ")
    return "\n".join(f"{clock} {event.workstream}: {mark}{text}" for text in event.text.strip("\n").split("\n"))


def _under_way(result: RunResult) -> list[Event]:
    """Whoever joins a run has missed these moves, and one of them may be a question."""
    now = str(int(time.time() * 1000))
    busy = (it for it in result.workstreams if it.state in ("running", "asking", "landing"))
    return [Event(now, "state", it.id, it.reason or "", it.state) for it in busy]


def _with_obstacles(run: Run, batches: Iterable[list[Event]]) -> Iterator[list[Event]]:
    """Add a warning each time that ready work meets a new obstacle, so that nothing stalls in silence."""
    known: dict[str, str] = {}
    looked_at = time.monotonic()
    for events in batches:
        if time.monotonic() - looked_at > OBSTACLES_S and not any(event.kind == "warning" for event in events):
            looked_at = time.monotonic()
            with contextlib.suppress(*Unreachable):
                found = run.obstacles([name for name in run.record.backends() if run.record.has_ready(name)])
                # Only its first words name an obstacle: the rest may hold a time or a figure.
                fresh = [what for name, what in found.items() if known.get(name, "")[:12] != what[:12]]
                events = [*events, *(Event("0", "warning", text=f"Work waits for {what}.") for what in fresh)]
                known = found
        yield events


def _alert(run: Run, events: Iterable[Event]) -> None:
    for event in events:
        if event.kind == "warning":
            warn(f"Warning: {event.text}")
        elif event.state == "asking":
            warn(f"{event.workstream} asks: {event.text}")
            warn(f"  To answer: {program()} tell {run.id} {event.workstream} TEXT")


def _live(run: Run, result: RunResult, batches: Iterable[list[Event]], err: bool) -> None:
    from rich.console import Console
    from rich.live import Live

    console = Console(stderr=err)
    position = {workstream.id: index for index, workstream in enumerate(result.workstreams)}
    with Live(console=console, get_renderable=lambda: _picture(result, console.height), refresh_per_second=4):
        for events in batches:
            _alert(run, events)
            if touched := list(dict.fromkeys(event.workstream for event in events if event.workstream)):
                fresh = run.record.read(touched).result
                result.known_cost_usd = fresh.known_cost_usd
                for workstream in fresh.workstreams:
                    at = position.setdefault(workstream.id, len(position))  # a run can gain workstreams
                    result.workstreams[at : at + 1] = [workstream]
            if events and events[-1].kind != "run":
                time.sleep(GATHER_S)  # let a flood of events gather


def _picture(result: RunResult, height: int) -> "RenderableType":
    from rich.console import Group
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    workstreams, room = result.workstreams, max(height - 5, 3)
    shown = sorted(workstreams, key=lambda it: FIRST.index(it.state))[:room] if workstreams[room:] else workstreams
    table = Table(box=None, pad_edge=False, expand=True, header_style="dim")
    for heading in summary.HEADINGS:
        table.add_column(heading, no_wrap=True, overflow="ellipsis", ratio=None if heading else 1)
    for workstream in shown:
        name, state, *rest = summary.row(workstream)
        table.add_row(Text(name), Text(state, STYLES.get(state, "dim")), *map(Text, rest))

    ended = sum(workstream.state in ENDED for workstream in workstreams)
    totals = f"{ended}/{len(workstreams)}  {duration(time.time() - result.created_at)}"
    totals += f"  {dollars(result.known_cost_usd)} so far" if result.known_cost_usd else ""
    totals += f"  ({len(workstreams) - len(shown)} not shown)" if len(shown) < len(workstreams) else ""
    footer = Table.grid(padding=(0, 2))
    footer.add_row(ProgressBar(len(workstreams), ended, width=32), Text(totals))
    return Group(table, Text(), footer)
