"""What keeps ready work from starting."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from inspan_core.ledger import workers
from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.pauses import Pause, pauses_of_run
from inspan_core.ledger.tally import Tally, tallies
from inspan_core.run.reason import Reason
from inspan_core.run.worker_info import WorkerInfo

FULL_DISK = Reason("redis_full", "room on the disk of Redis: free some, as `inspan prune` does for the private one")


@dataclass(frozen=True)
class Obstacles:
    """The fleet at one moment, as far as it concerns one run."""

    workers: Sequence[WorkerInfo]
    is_redis_full: bool
    pauses: Sequence[Pause]
    tallies: Mapping[str, Tally]
    is_disk_full: bool = False

    @classmethod
    def read(cls, ledger: Ledger, run: str, its_workers: Sequence[WorkerInfo]) -> Self:
        pauses, is_disk_full = pauses_of_run(ledger, run), ledger.disk_problem() is not None
        return cls(its_workers, workers.is_full(ledger), pauses, tallies(ledger), is_disk_full)

    def of(self, backend: str, choice: str | None = None) -> Reason | None:
        """Return what a backend's work waits for, if that is more than a slot. The text goes on from "it waits for".

        `choice` is that work's model and agent binary, as the ledger names them. Without it, the next work is meant.
        """
        if self.is_disk_full:
            return FULL_DISK
        if self.is_redis_full:
            return Reason("redis_full", "memory in Redis: run `inspan prune`, or raise its maxmemory")
        for pause in self.pauses:
            if pause.backend == backend and (pause.is_next if choice is None else pause.choice == choice):
                return _end_of(pause)
        tally = self.tallies.get(backend)
        if tally and tally.is_capped:
            return Reason("capped", f"room under the cap of {tally.cap} on {backend}, which `inspan cap` changes")

        serving = [worker for worker in self.workers if backend in worker.logins]
        if serving and all(worker.shortage for worker in serving):
            return Reason("worker_short_of_room", f"room on {serving[0].name}, where {serving[0].shortage}")
        return None if serving else Reason("no_worker", f"a {backend} worker")


def _end_of(pause: Pause) -> Reason:
    if pause.code == "login_refused":
        return Reason(pause.code, f"a {pause.backend} worker whose login works ({pause.text})")
    until = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(pause.ends_at))
    if pause.code == "outage":
        return Reason(
            pause.code, f"the provider of {pause.backend}, which is tried again at {until} or at `inspan retry`"
        )
    return Reason(
        pause.code, f"the rate limit of {pause.backend} to end, at about {until}; `inspan retry` tries at once"
    )
