"""A run's attempts, told from its changes of state. lua/tally.lua marks each that begins or ends one."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from inspan_core.ledger.ledger import Ledger, key
from inspan_core.ledger.stored_run import EVENTS_AT_ONCE, event_of
from inspan_core.run.event import Event
from inspan_core.run.reason import ReasonCode

Ending = Literal[
    "succeeded",
    "failed",
    "lost",  # its worker was
    "cancelled",
    "held",  # in a run of inspan 0.1: its gate was red on the base too
    "asked",
    "paused",  # by a rate limit
    "interrupted",  # by a hand-over or a note
]
ENDINGS: tuple[Ending, ...] = get_args(Ending)
RED_CODES = ("gate_red", "gate_timed_out", "gate_cannot_run", "setup_failed", "gate_red_on_base")
"""Work that leaves the merge queue with one of these has not passed its gates."""

Totals = Mapping[str, Any]
"""A workstream's cost, unpriced and tokens at one moment."""


@dataclass
class PastAttempt:
    run: str
    workstream: str
    number: int
    backend: str
    worker: str
    began_at: float
    ended_at: float | None = None
    outcome: Ending | None = None
    reason: str = ""
    reason_code: ReasonCode | None = None
    tokens: int = 0
    cost_usd: float | None = None

    @property
    def id(self) -> str:
        return attempt_id(self.run, self.workstream, self.number)


def attempt_id(run: str, workstream: str, number: int) -> str:
    return f"{run}.{workstream}.{number}"


def workstream_of(attempt: str) -> tuple[str, str]:
    """Return the run and the workstream in an attempt's id."""
    run, _, rest = attempt.partition(".")
    return run, rest.rpartition(".")[0]


class History:
    """Follows runs, each from a cursor in its changes of state."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._cursors: dict[str, str] = {}
        self._running: dict[tuple[str, str], tuple[PastAttempt, Totals]] = {}
        self._landing: dict[tuple[str, str], PastAttempt] = {}
        """The attempts whose work is in a merge queue."""

    @classmethod
    def of(cls, ledger: Ledger, run: str) -> list[PastAttempt]:
        history = cls(ledger)
        history.follow({run: "0"})
        attempts: dict[str, PastAttempt] = {}
        while (changed := history.read()) is not None:
            for attempt in changed:
                attempts[attempt.id] = attempt
        return list(attempts.values())

    @property
    def runs(self) -> set[str]:
        return set(self._cursors)

    def follow(self, cursors: Mapping[str, str]) -> None:
        self._cursors |= cursors

    def forget(self, run: str) -> None:
        del self._cursors[run]

    def read(self, block_s: float = 0) -> list[PastAttempt] | None:
        """Return the attempts that have begun, ended or turned out red since the last call; None with no news."""
        runs = {key("run", run, "states"): run for run in self._cursors}
        cursors = {stream: self._cursors[run] for stream, run in runs.items()}
        replies = self._ledger.redis.xread(cursors, count=EVENTS_AT_ONCE, block=round(block_s * 1000) or None)
        if not replies:
            return None
        changed: dict[str, PastAttempt] = {}
        for stream, entries in replies:
            run = runs[stream.decode()]
            self._cursors[run] = entries[-1][0].decode()
            for entry_id, fields in entries:
                if attempt := self._absorb(run, entry_id, fields):
                    changed[attempt.id] = attempt
        return list(changed.values())

    def look_in(self) -> list[tuple[PastAttempt, str]]:
        """Return the attempts that are running, with their spending up to date, and what each is doing."""
        names = ("doing", "cost", "unpriced", "tokens")
        pipeline = self._ledger.redis.pipeline(transaction=False)
        for run, workstream in self._running:
            pipeline.hmget(key("run", run, "ws", workstream), names)
        found = []
        for (attempt, before), values in zip(self._running.values(), pipeline.execute(), strict=True):
            now = {name: value.decode() for name, value in zip(names, values, strict=True) if value}
            _spend(attempt, before, now)
            found.append((attempt, now.get("doing", "")))
        return found

    def _absorb(self, run: str, entry_id: bytes, fields: Mapping[bytes, bytes]) -> PastAttempt | None:
        event = event_of(entry_id, fields)
        place = run, event.workstream
        if b"attempt" not in fields:
            return self._judge(place, event)
        mark = json.loads(fields[b"attempt"])
        if "outcome" not in mark:
            attempt = PastAttempt(*place, int(mark["starts"]), mark["backend"], mark["worker"], event.at)
            self._running[place] = attempt, mark
            return attempt
        if place not in self._running:  # it began before the cursor
            return None
        attempt, before = self._running.pop(place)
        attempt.ended_at, attempt.outcome = event.at, mark["outcome"]
        attempt.reason, attempt.reason_code = event.text, event.reason_code
        _spend(attempt, before, mark)
        if event.state == "landing":
            self._landing[place] = attempt
        return attempt

    def _judge(self, place: tuple[str, str], event: Event) -> PastAttempt | None:
        """An attempt ends before its gates run. It has failed after all if its work goes back red."""
        if event.kind != "state" or event.state == "landing":
            return None
        attempt = self._landing.pop(place, None)
        if not attempt or event.reason_code not in RED_CODES:
            return None
        attempt.outcome, attempt.reason, attempt.reason_code = "failed", event.text, event.reason_code
        return attempt


def _spend(attempt: PastAttempt, before: Totals, after: Totals) -> None:
    """The ledger keeps a workstream's totals, so an attempt's own spending is how much they grew."""

    def growth(name: str) -> float:
        return float(after.get(name, 0)) - float(before.get(name, 0))

    attempt.tokens = int(growth("tokens"))
    is_priced = "cost" in after and not growth("unpriced")
    attempt.cost_usd = round(growth("cost"), 6) if is_priced else None
