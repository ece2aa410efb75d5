"""How much work this worker takes, and from which queues. Any thread may change either while it runs."""

import logging
import threading
from dataclasses import replace

from inspan_core.run.worker_info import WorkerInfo
from inspan_worker.process.host import Host
from inspan_worker.service.celery.celery_worker import CeleryWorker
from inspan_worker.service.health import shortage

log = logging.getLogger(__name__)


class Intake:
    def __init__(self, celery: CeleryWorker, info: WorkerInfo, host: Host) -> None:
        self.info = info
        self._celery = celery
        self._host = host
        self._lock = threading.Lock()
        self.take_stock(busy=0, trials=0)

    @property
    def slots(self) -> int:
        return self._celery.slots

    @property
    def usable_slots(self) -> float:
        """They are fewer for a while after a fault of the machine."""
        return min(self.slots, self._host.faults.most_attempts)

    def resize(self, slots: int) -> None:
        log.info("Going from %d to %d slots", self.slots, slots)
        self._celery.resize(slots)

    def listens_to(self, queue: str) -> bool:
        return queue in self.info.queues and self._celery.listens_to(queue)

    def take_stock(self, busy: int, trials: int) -> None:
        """Bring `info` up to date, and listen only for the work that this worker can do now."""
        with self._lock:
            before = self.info
            host = self._host
            host.keep_home()
            host.faults.take_stock(running=busy)
            found = shortage(host.settings, host.faults.present)
            short = str(found) if found else None
            if short != before.shortage:
                log.warning("%s", f"Taking no new work: {short}" if short else "Taking work again")
            kept = host.recent_work.notices()
            self.info = replace(before, slots=self.slots, busy=busy, trials=trials, shortage=short, kept=kept)
            self._celery.change_queues(before.queues, self.info.queues)
