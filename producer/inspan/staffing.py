"""Whether a run has workers: starting its own in local mode, and saying which it lacks on a shared fleet."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from inspan.local.local_redis import LocalRedis
from inspan_core.errors import UnfitError
from inspan_core.ledger import workers
from inspan_core.ledger.pauses import pauses_of_run
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.run.worker_info import WorkerInfo
from inspan_core.settings import DEFAULT_SLOTS

if TYPE_CHECKING:
    from inspan.local.local_worker import LocalWorker

SHARE_OF_WAIT_FOR_NEWER = 0.25
"""A worker that is missing may be starting. Workers that are all too old will stay so until someone upgrades one."""


class NoWorker(UnfitError):
    """A run has waited too long for a worker. It stays queued."""


@dataclass(frozen=True)
class Lack:
    message: str
    share_of_wait: float = 1
    """How much of the time that one waits for a worker this is worth."""


class Staffing:
    def __init__(self, record: StoredRun, home: Path, local: LocalRedis | None, slots: int | None) -> None:
        self._record = record
        self._home = home
        self._local = local
        self._slots = slots

    @property
    def is_local(self) -> bool:
        return self._local is not None

    def workers(self) -> list[WorkerInfo]:
        """Return those that could work for this run."""
        return [worker for worker in workers.living(self._record.ledger) if worker.run in (None, self._record.id)]

    def ensure(self) -> None:
        """In local mode, start the run's worker if it has none."""
        if not self._local or self._local.was_stopped:
            return
        served = {backend for worker in self.workers() if not worker.run for backend in worker.working_logins}
        self._local_worker.ensure(served, self._slots or int(self._record.field("slots") or DEFAULT_SLOTS))

    def ride_out_outage(self) -> None:
        if self._local and self._local.was_stopped:
            raise UnfitError(
                "`inspan down` has stopped the fleet.", f"`inspan wait {self._record.id}` goes on with the run."
            )
        if self._local and not self._local.is_running:
            self._local.start()

    def lack(self) -> Lack | None:
        """Return which worker the run is waiting for, if no worker that is there can do some of its work."""
        return self._missing_worker() or self._refused_login() or self._newer_worker()

    @cached_property
    def _local_worker(self) -> "LocalWorker":
        from inspan.local.local_worker import LocalWorker  # `inspan status` starts none

        return LocalWorker(self._home, self._record)

    def _missing_worker(self) -> Lack | None:
        if self._local:
            return None
        present, backends = self.workers(), self._record.backends()
        served = {backend for worker in present for backend in worker.logins}
        missing = [backend for backend in backends if backend not in served]
        if present:  # any worker lands and gates, so only work that could start now counts
            awaited = self._record.awaited_backends() if missing else set()
            missing = [backend for backend in missing if backend in awaited or self._record.has_ready(backend)]
        if not missing:
            return None
        return Lack(
            f"No worker serves {', '.join(missing)}. Served: {', '.join(sorted(served)) or 'nothing'}. "
            f"The run stays queued: start `inspan worker --backend {missing[0]}`, then `inspan wait {self._record.id}`."
        )

    def _refused_login(self) -> Lack | None:
        for pause in [] if self._local else pauses_of_run(self._record.ledger, self._record.id):
            if pause.is_next and pause.code == "login_refused":
                next_step = f"The run stays queued: mend that login, then `inspan retry {self._record.id}`."
                return Lack(f"{pause.text}\nNo {pause.backend} worker has a login that works. {next_step}")
        return None

    def _newer_worker(self) -> Lack | None:
        declined = self._record.declined_by()
        if not declined:
            return None
        untried = {backend for worker in self.workers() if worker.name not in declined for backend in worker.logins}
        for workstream in self._record.glance().result.workstreams:
            if workstream.reason_code == "needs_newer_worker" and workstream.backend not in untried:
                cure = "upgrade inspan and run `inspan down`" if self._local else "upgrade a worker"
                next_step = f"The run stays queued: {cure}, then `inspan wait {self._record.id}`."
                return Lack(f"{workstream.id}: {workstream.reason}. {next_step}", SHARE_OF_WAIT_FOR_NEWER)
        return None
