"""A worker's heartbeat: it renews the leases, and carries out what the ledger asks of the worker."""

import contextlib
import threading
import time
from collections.abc import Callable

import redis

from inspan_core.ledger import workers
from inspan_core.ledger.lease import Leaseholder
from inspan_core.run.outcome import Outcome
from inspan_worker.process.host import Host
from inspan_worker.service.intake import Intake
from inspan_worker.service.logs import logged
from inspan_worker.service.slots import LEASE_LOST, Slots

LEAVING_INTERVAL_S = 0.05


class HeartbeatThread(threading.Thread):
    """Beats once a second, and at once when the ledger signals. No error ends it: all leases would run out."""

    def __init__(
        self, holder: Leaseholder, slots: Slots, intake: Intake, host: Host, dismiss: Callable[[], None]
    ) -> None:
        super().__init__(name="heartbeat", daemon=True)
        self._holder = holder
        self._slots = slots
        self._intake = intake
        self._host = host
        self._outage_s = host.settings.outage_s
        self.has_given_up = False
        self._alive_until = 0
        self._has_lost_writes = False
        self._reviewed_at = self._healthy_at = time.monotonic()
        self._dismiss = dismiss
        self._interval_s = min(1, holder.lease_s / 6)
        self._signals = holder.ledger.redis.pubsub(ignore_subscribe_messages=True)
        self._renewed_at = time.monotonic()
        self._is_signed_off = threading.Event()

    def run(self) -> None:
        while not self._is_signed_off.is_set():
            has_waited = False
            with logged("Cannot renew leases"):
                self._beat_and_wait()
                has_waited = True
            if not has_waited:
                with logged("Cannot stop work"):
                    self._stop_if_out_of_touch()
                self._is_signed_off.wait(self._interval_s)
        with contextlib.suppress(redis.RedisError):
            workers.sign_off(self._holder)

    def sign_off(self) -> None:
        self._is_signed_off.set()
        self.join(LEAVING_INTERVAL_S)
        if self.is_alive():  # it may have begun a long wait for a signal before the worker began to leave
            with contextlib.suppress(redis.RedisError):
                self._holder.ledger.redis.publish(workers.signals(self._holder.name), "")
        self.join()

    def _beat_and_wait(self) -> None:
        if not self._signals.subscribed:
            self._signals.subscribe(workers.signals(self._holder.name))
        self._signals.connection.drop_if_stale()
        self._beat()
        self._signals.get_message(timeout=LEAVING_INTERVAL_S if self._slots.is_leaving else self._interval_s)

    def _beat(self) -> None:
        with logged("Cannot measure this machine"):
            self._intake.take_stock(busy=len(self._slots.attempts()), trials=self._slots.trials())
        held = self._slots.held_leases()
        orders = workers.send_heartbeat(self._holder, self._intake.info, [each.lease for each in held.values()])
        self._renewed_at = time.monotonic()

        for token in orders.lost:
            held[token].stop(LEASE_LOST)
        for token, reason in orders.stops.items():
            held[token].stop(Outcome("release", reason))  # the ledger knows what follows
        for run, branch_number in orders.branches:
            with logged("Cannot start landing"):
                self._slots.land(run, branch_number)
        if orders.has_trial:
            with logged("Cannot start a trial"):
                self._slots.take_trials()
        self._review_recent_work(orders)
        self._give_up_if_exhausted_for_long()
        if orders.slots and orders.slots != self._intake.slots:
            self._intake.resize(orders.slots)
            self._beat()  # `inspan scale` waits to hear of it
        elif orders.is_dismissed and not self._slots.is_leaving:
            self._dismiss()

    def _review_recent_work(self, orders: workers.Orders) -> None:
        self._has_lost_writes |= orders.was_alive_until < self._alive_until
        self._alive_until = orders.alive_until
        if self._has_lost_writes or time.monotonic() - self._reviewed_at >= self._interval_s:
            self._host.recent_work.review(self._holder.ledger, has_lost_writes=self._has_lost_writes)
            self._has_lost_writes, self._reviewed_at = False, time.monotonic()

    def _give_up_if_exhausted_for_long(self) -> None:
        """It may be this process that holds what is lacking, and then a new one is the cure. Not so with a disk."""
        if self._host.faults.present in (None, "disk") or self._slots.held_leases():
            self._healthy_at = time.monotonic()
        elif time.monotonic() - self._healthy_at > self._outage_s and not self._slots.is_leaving:
            self.has_given_up = True
            self._dismiss()

    def _stop_if_out_of_touch(self) -> None:
        silent_s = time.monotonic() - self._renewed_at
        if silent_s > self._holder.lease_s:  # by now another worker may have the same work
            text = f"its worker {self._holder.name} lost touch with Redis"
            self._slots.stop_all(Outcome.of("release", "lease_lost", text))
        if silent_s > self._outage_s and self._intake.info.run:
            self._dismiss()
