"""A run's attempts, told from its events. 2-history.lua marks each event that begins or ends one."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from inspan_core.ledger.ledger import Ledger, key
from inspan_core.ledger.stored_run import EVENTS_AT_ONCE

Ending = Literal["succeeded", "failed", "lost", "cancelled", "held", "asked", "paused", "interrupted"]
"""lost: its worker was. held: its gate is red on the base too. paused: by a rate limit. interrupted: by a hand-over or
a note."""
ENDINGS: tuple[Ending, ...] = get_args(Ending)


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
    """Follows runs, each from a cursor in its events. A run can be added to `cursors` at any time."""

    def __init__(self, ledger: Ledger, cursors: Mapping[str, str]) -> None:
        self.cursors = dict(cursors)
        self._ledger = ledger
        self._live: dict[tuple[str, str], tuple[PastAttempt, dict[str, Any]]] = {}

    @classmethod
    def of(cls, ledger: Ledger, run: str) -> list[PastAttempt]:
        history = cls(ledger, {run: "0"})
        attempts: dict[str, PastAttempt] = {}
        while (changed := history.read()) is not None:
            attempts |= {attempt.id: attempt for attempt in changed}
        return list(attempts.values())

    def read(self, block_s: float = 0) -> list[PastAttempt] | None:
        """Return the attempts that have begun, gone on or ended since the last call; None if nothing happened."""
        runs = {key("run", run, "events"): run for run in self.cursors}
        cursors = {stream: self.cursors[run] for stream, run in runs.items()}
        streams = self._ledger.redis.xread(cursors, count=EVENTS_AT_ONCE, block=round(block_s * 1000) or None)
        changed: dict[str, PastAttempt] = {}
        for stream, entries in streams:
            run = runs[stream.decode()]
            self.cursors[run] = entries[-1][0].decode()
            changed |= {it.id: it for at, fields in entries if (it := self._absorb(run, at, fields))}
        return list(changed.values()) if streams else None

    def look_in_on(self, attempts: Iterable[PastAttempt]) -> dict[str, str]:
        """Bring the spending of running attempts up to date, and return what each is doing."""
        running = [attempt for attempt in attempts if not attempt.outcome]
        names, pipeline = ("doing", "cost", "unpriced", "tokens"), self._ledger.redis.pipeline(transaction=False)
        for attempt in running:
            pipeline.hmget(key("run", attempt.run, "ws", attempt.workstream), names)
        doing = {}
        for attempt, values in zip(running, pipeline.execute(), strict=True):
            now = {name: value.decode() for name, value in zip(names, values, strict=True) if value}
            _spend(attempt, self._live[attempt.run, attempt.workstream][1], now)
            doing[attempt.id] = now.get("doing", "")
        return doing

    def _absorb(self, run: str, entry: bytes, fields: Mapping[bytes, bytes]) -> PastAttempt | None:
        place = run, fields[b"ws"].decode()
        attempt, before = self._live.get(place, (None, {}))
        if b"attempt" not in fields:
            return attempt
        mark, at = json.loads(fields[b"attempt"]), int(entry.partition(b"-")[0]) / 1000
        if "outcome" not in mark:
            attempt = PastAttempt(*place, int(mark["starts"]), mark["backend"], mark["worker"], at)
            self._live[place] = attempt, mark
        elif attempt:
            attempt.ended_at, attempt.outcome, attempt.reason = at, mark["outcome"], fields[b"text"].decode()
            _spend(attempt, before, mark)
            del self._live[place]
        return attempt


def _spend(attempt: PastAttempt, before: Mapping[str, str], after: Mapping[str, str]) -> None:
    """The ledger keeps a workstream's totals, so an attempt's own spending is how much they grew."""
    grown = {name: float(after.get(name, 0)) - float(before.get(name, 0)) for name in ("cost", "unpriced", "tokens")}
    attempt.tokens = int(grown["tokens"])
    attempt.cost_usd = round(grown["cost"], 6) if "cost" in after and not grown["unpriced"] else None
