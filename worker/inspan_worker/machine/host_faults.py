"""When this machine has run out of something. Any thread may tell of it, and ask.

An agent or a gate then fails in its own words, and may use the same ones when all is well. So the machine is measured.
"""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from inspan_core.exhaustion import Resource
from inspan_worker.machine import gauges
from inspan_worker.machine.back_off import BackOff


@dataclass(frozen=True)
class Moment:
    time: float
    refusals: Mapping[Resource, int]


class HostFaults:
    def __init__(self, home: Path) -> None:
        self.present: Resource | None = None
        """What the worker takes no work for."""
        self._home = home
        self._last: Resource | None = None
        self._last_at = -math.inf
        self._back_off = BackOff()
        self._running = 0
        self._refusals = gauges.refusals()

    @property
    def most_attempts(self) -> float:
        return 0 if self.present else self._back_off.most_attempts(time.monotonic())

    def note(self, resource: Resource) -> None:
        self._last_at = time.monotonic()
        self._back_off = self._back_off.after_fault(self._last_at, self._running)
        self._last = self.present = resource

    def take_stock(self, running: int) -> None:
        """Call this about once a second. A fault is over when its pause is, and the machine works when it is tried."""
        self._running, self._refusals = running, gauges.refusals()
        found = gauges.exhausted(self._home) or (self.present and gauges.probe(self._home))
        if found and self.present:
            self._last_at, self._last, self.present = time.monotonic(), found, found
            self._back_off = self._back_off.prolonged(self._last_at)
        elif found:
            self.note(found)
        elif time.monotonic() >= self._back_off.ends_at:
            self.present = None

    def now(self) -> Moment:
        """Its counts are as they were last read, which spares each attempt several files."""
        return Moment(time.monotonic(), self._refusals)

    def since(self, began: Moment) -> Resource | None:
        """Return what has run out since then. Ask after a failure, and before a clean-up frees what was used."""
        self._refusals = gauges.refusals()
        refused = (name for name, count in self._refusals.items() if count > began.refusals.get(name, count))
        if found := gauges.exhausted(self._home) or next(refused, None):
            self.note(found)
        return self._last if self._last_at >= began.time else None
