"""The thread in which a worker clears up: when it starts, from time to time, and whenever its disk is getting short."""

import math
import threading
import time
from pathlib import Path

import redis

from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.settings import Settings
from inspan_worker.service.health import is_disk_getting_short
from inspan_worker.service.logs import logged
from inspan_worker.storage.expiry import caches_to_collect, collect_if_unused, expire_in_redis, expire_on_disk, idle_s

LEAST_INTERVAL_S, MOST_INTERVAL_S = 0.5, 600
DISK_INTERVAL_S = 5
WATCHING_S = 0.05
"""How often it tries a cache that is to be collected: a busy worker leaves one alone only for moments."""
LEAVING_S = 2
"""How long it may go on when the worker leaves. Whatever it does is safe to break off."""


class ExpiryThread(threading.Thread):
    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        super().__init__(name="expiry", daemon=True)
        self._ledger = ledger
        self._settings = settings
        self._interval_s = max(LEAST_INTERVAL_S, min(idle_s(settings) / 4, MOST_INTERVAL_S))
        self._cleared_at = self._measured_at = -math.inf
        self._to_collect: list[Path] = []
        self._is_stopped = threading.Event()

    def run(self) -> None:
        while True:
            now = time.monotonic()
            is_due = now - self._cleared_at >= self._interval_s
            with logged("Cannot clear up this disk"):
                if is_due or now - self._measured_at >= DISK_INTERVAL_S:
                    self._measured_at = now
                    if is_due or self._is_disk_short():
                        expire_on_disk(self._settings, self._is_disk_short, self._is_stored)
                self._collect(is_due=is_due)
            if is_due:
                self._cleared_at = now
                with logged("Cannot clear up Redis"):
                    expire_in_redis(self._ledger, self._settings)
            if self._is_stopped.wait(WATCHING_S if self._to_collect else min(self._interval_s, DISK_INTERVAL_S)):
                return

    def stop(self) -> None:
        self._is_stopped.set()
        self.join(LEAVING_S)

    def _collect(self, *, is_due: bool) -> None:
        if is_due:
            self._to_collect = caches_to_collect(self._settings, self._is_stored)
        self._to_collect = [folder for folder in self._to_collect if not collect_if_unused(folder, self._is_stored)]

    def _is_disk_short(self) -> bool:
        return is_disk_getting_short(self._settings)

    def _is_stored(self, run: str) -> bool:
        try:
            return StoredRun(self._ledger, run).state() != "pruned"
        except redis.RedisError:
            return False
