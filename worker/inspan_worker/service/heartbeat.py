"""A worker's heartbeat: it renews the crew's leases, and passes on what the ledger asks of them."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace

import redis

from inspan_core.ledger import workers
from inspan_core.ledger.ledger import Ledger
from inspan_core.run.outcome import Outcome
from inspan_worker.service.slots import Slots

OUTAGE_S = 600
"""How long a worker waits for Redis to come back and take its work."""

log = logging.getLogger(__name__)


class HeartbeatThread(threading.Thread):
    """Ticks once a second, and at once when the ledger signals a cancel."""

    def __init__(self, crew: Slots, url: str, dismiss: Callable[[], None]) -> None:
        super().__init__(name="upkeep", daemon=True)
        self._crew, self._dismiss = crew, dismiss
        # In a partition no error comes, and a worker that waited for a reply would keep its agents past their leases.
        self._holder = replace(crew.holder, ledger=Ledger.connect(url, timeout_s=crew.holder.lease_s / 3))
        self._gone = threading.Event()

    def run(self) -> None:
        crew, holder = self._crew, self._holder
        interval_s = min(1, holder.lease_s / 6)
        signals = holder.ledger.redis.pubsub(ignore_subscribe_messages=True)
        renewed_at = time.monotonic()
        while not self._gone.is_set():
            try:
                if not signals.subscribed:
                    signals.subscribe(workers.signals(holder.name))
                self._tick()
                renewed_at = time.monotonic()
                signals.get_message(timeout=0.05 if crew.leaving else interval_s)
            except redis.RedisError as error:
                log.warning("Cannot renew leases: %s", error)
                if time.monotonic() - renewed_at > holder.lease_s:  # by now another worker may have the same work
                    crew.stop_all(Outcome("release", f"its worker {holder.name} lost touch with Redis"))
                if crew.intake.info.run and time.monotonic() - renewed_at > OUTAGE_S:
                    self._dismiss()
                self._gone.wait(interval_s)
        with contextlib.suppress(redis.RedisError):
            workers.sign_off(holder)

    def sign_off(self) -> None:
        self._gone.set()
        self.join()

    def _tick(self) -> None:
        crew, holds = self._crew, dict(self._crew.holds)
        crew.intake.take_stock(busy=len(crew.attempts()))
        tick = workers.tick(self._holder, crew.intake.info, [hold.lease for hold in holds.values()])
        for token in tick.lost:
            holds[token].stop(Outcome("release", "its lease was lost"))
        for token, reason in tick.stops.items():
            holds[token].stop(Outcome("release", reason))  # the ledger knows what follows
        for run, lane in tick.lanes:
            crew.land(run, lane)
        if tick.slots:
            crew.intake.resize(tick.slots)
            self._tick()  # `inspan scale` waits to hear of it
        elif tick.dismissed and not crew.leaving:
            self._dismiss()
