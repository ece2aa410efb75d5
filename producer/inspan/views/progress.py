"""Showing a run while it goes: a live table on a terminal, and plain lines in a pipe."""

import contextlib
import itertools
import sys
import time
from collections.abc import Iterable, Iterator

from inspan.obstacles import FULL_DISK
from inspan.run import Run
from inspan.views.text import one_line, program, say, warn
from inspan_core.ledger.ledger import Unreachable
from inspan_core.run.candidates import workstream_of_candidate
from inspan_core.run.event import Event
from inspan_core.run.reason import Reason
from inspan_core.run.results import RunResult

GATHER_S = 0.05
OBSTACLES_S = 3
MARKS = {"text": "", "tool": "$ ", "output": "| "}


def show(run: Run, worker_wait_s: float, *, err: bool) -> None:
    """Return when the run has ended."""
    view = run.record.glance()
    following = _with_obstacles(run, run.follow(view.cursor, worker_wait_s))
    batches = itertools.chain([_under_way(view.result)], following)
    if (sys.stderr if err else sys.stdout).isatty():
        _show_live(run, view.result, batches, err)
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
    mark = MARKS.get(event.kind, f"{event.kind}: ")
    source = f"trial {event.trial}" if event.trial else event.workstream or "run"
    return "\n".join(f"{clock} {source}: {mark}{text}" for text in event.text.strip("\n").split("\n"))


def _under_way(result: RunResult) -> list[Event]:
    """Whoever joins a run has missed these moves, and one of them may be a question."""
    now = str(int(time.time() * 1000))
    return [
        Event(now, "state", workstream.id, workstream.reason or "", workstream.state, workstream.reason_code)
        for workstream in result.workstreams
        if workstream.state in ("running", "asking", "landing") or workstream.reason_code == "needs_newer_worker"
    ]


def _with_obstacles(run: Run, batches: Iterable[list[Event]]) -> Iterator[list[Event]]:
    """Add a warning each time that ready work meets a new obstacle, so that nothing stalls in silence."""
    known: dict[str, Reason] = {}
    looked_at = time.monotonic()
    for events in batches:
        is_reachable = not any(event.reason_code == "redis_unreachable" for event in events)
        if is_reachable and time.monotonic() - looked_at > OBSTACLES_S:
            looked_at = time.monotonic()
            with contextlib.suppress(*Unreachable):
                found = _obstacles(run)
                for backend, obstacle in found.items():
                    if backend not in known or known[backend].code != obstacle.code:
                        text = f"Work waits for {obstacle.text}."
                        events.append(Event("0", "warning", text=text, reason_code=obstacle.code))
                known = found
        yield events


def _obstacles(run: Run) -> dict[str, Reason]:
    if run.record.ledger.disk_problem():  # which holds up running work too
        return {"": FULL_DISK}
    waiting = [backend for backend in run.record.backends() if run.record.has_ready(backend)]
    if not waiting:
        return {}
    obstacles = run.obstacles()
    return {backend: obstacle for backend in waiting if (obstacle := obstacles.of(backend))}


def _alert(run: Run, events: Iterable[Event]) -> None:
    for event in events:
        if event.kind == "warning":
            warn(f"Warning: {event.text}")
        elif event.state == "asking":
            warn(f"{event.workstream} asks: {event.text}")
            warn(f"  To answer: {program()} tell {run.id} {workstream_of_candidate(event.workstream)} TEXT")


def _show_live(run: Run, result: RunResult, batches: Iterable[list[Event]], err: bool) -> None:
    from inspan.views.live_table import LiveTable  # which imports rich

    with LiveTable(result, err=err) as table:
        for events in batches:
            _alert(run, events)
            moved = {workstream_of_candidate(event.workstream): None for event in events if event.workstream}
            with contextlib.suppress(*Unreachable):
                if changing := list(moved | dict.fromkeys(table.busy())):
                    table.update(run.record.glance(changing).result, set(changing))
            if events and events[-1].kind != "run":
                time.sleep(GATHER_S)  # let a flood of events gather
