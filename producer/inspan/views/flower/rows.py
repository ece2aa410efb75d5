"""One row in Flower for each attempt.

Celery's own task events would tell of wake-ups, many of which find nothing to do, and a dead worker sends none. These
come from the ledger, which also knows what happened before Flower started.
"""

import asyncio
import itertools
import logging
import time
from dataclasses import replace
from typing import Any, NoReturn

import redis

from inspan.views.text import dollars, one_line
from inspan_core.ledger.history import History, PastAttempt
from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.stored_run import StoredRun

LOOK_S = 0.5
LOOK_BACK_S = 24 * 3600
MOST_CHARACTERS = 2000
EVENTS = {"succeeded": "succeeded", "failed": "failed", "lost": "failed", "cancelled": "revoked"}
"""Celery's word for an outcome. Flower shows any other as a state of that name."""

log = logging.getLogger(__name__)


class Rows:
    def __init__(self, ledger: Ledger, state: Any, loop: asyncio.AbstractEventLoop) -> None:
        """`state` is Flower's, and may be touched only on `loop`."""
        self._ledger, self._state, self._loop = ledger, state, loop
        self._history = History(ledger)
        self._clock = itertools.count(1)
        self._looked_at = 0.0

    def follow(self) -> NoReturn:
        while True:
            try:
                if time.monotonic() - self._looked_at >= LOOK_S:
                    self._looked_at = time.monotonic()
                    self._find_runs()
                    for attempt, doing in self._history.look_in():
                        self._pass_on(attempt, doing)
                if not self._history.runs:
                    time.sleep(LOOK_S)
                    continue
                for attempt in self._history.read(LOOK_S) or ():
                    self._pass_on(attempt, "")
            except redis.RedisError as error:
                log.warning("Cannot read the ledger: %s", error)
                time.sleep(LOOK_S * 4)

    def _find_runs(self) -> None:
        followed, runs = self._history.runs, StoredRun.all(self._ledger)
        self._history.follow({run.id: _first_cursor(run) for run in runs if run.id not in followed})
        for pruned in followed - {run.id for run in runs}:
            self._history.forget(pruned)

    def _pass_on(self, attempt: PastAttempt, doing: str) -> None:
        self._loop.call_soon_threadsafe(self._show, replace(attempt), doing)

    def _show(self, attempt: PastAttempt, doing: str) -> None:
        if attempt.id not in self._state.tasks:
            name = f"{attempt.run}/{attempt.workstream}"
            self._tell(attempt, "received", name=name, args=attempt.backend, kwargs="", retries=attempt.number - 1)
            self._tell(attempt, "started")
        news = one_line(attempt.reason or attempt.outcome or doing or "working")[:MOST_CHARACTERS]
        cost = "cost unknown" if attempt.cost_usd is None else dollars(attempt.cost_usd)
        result = f"{cost} · {news}" if attempt.tokens or attempt.cost_usd or attempt.outcome else news
        if attempt.outcome and attempt.ended_at:
            event = EVENTS.get(attempt.outcome, attempt.outcome)
            ending = {"runtime": attempt.ended_at - attempt.began_at, "exception": news if event == "failed" else None}
            self._state.tasks[attempt.id].state = "STARTED"  # or Celery would keep a success whose work turns out red
            self._tell(attempt, event, attempt.ended_at, result=result, **ending)
        else:
            self._state.tasks[attempt.id].result = result  # an event for this would take the Terminate button away

    def _tell(self, attempt: PastAttempt, event: str, at: float | None = None, **fields: Any) -> None:
        about = {"type": f"task-{event}", "uuid": attempt.id, "hostname": attempt.worker, "clock": next(self._clock)}
        # With a time of receipt, the event would count as a sign of life from its worker.
        self._state.event(about | {"timestamp": at or attempt.began_at, "local_received": None} | fields)


def _first_cursor(run: StoredRun) -> str:
    """Of a run that ended long ago, only a retry is shown."""
    ended_ms = int(run.field("ended") or 0)
    return str(ended_ms + 1) if 0 < ended_ms < (time.time() - LOOK_BACK_S) * 1000 else "0"
