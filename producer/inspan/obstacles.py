"""What keeps ready work from starting."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from inspan_core.ledger import workers
from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.tally import Tally, tallies
from inspan_core.run.reason import Reason
from inspan_core.run.worker_info import WorkerInfo


@dataclass(frozen=True)
class Obstacles:
    """The fleet at one moment, as far as it concerns one run."""

    workers: Sequence[WorkerInfo]
    is_redis_full: bool
    pauses_s: Mapping[str, float]
    tallies: Mapping[str, Tally]

    @classmethod
    def read(cls, ledger: Ledger, its_workers: Sequence[WorkerInfo]) -> Self:
        return cls(its_workers, workers.is_full(ledger), workers.pauses(ledger), tallies(ledger))

    def of(self, backend: str) -> Reason | None:
        """Return what a backend's work waits for, if that is more than a slot. The text goes on from "it waits for"."""
        if self.is_redis_full:
            return Reason("redis_full", "memory in Redis: run `inspan prune`, or raise its maxmemory")
        if backend in self.pauses_s:
            until = time.strftime("%H:%M:%S", time.localtime(time.time() + self.pauses_s[backend]))
            return Reason("rate_limited", f"the rate limit of {backend} to end, at about {until}")
        tally = self.tallies.get(backend)
        if tally and tally.is_capped:
            return Reason("capped", f"room under the cap of {tally.cap} on {backend}, which `inspan cap` changes")

        serving = [worker for worker in self.workers if backend in worker.logins]
        if serving and all(worker.shortage for worker in serving):
            return Reason("worker_short_of_room", f"room on {serving[0].name}, where {serving[0].shortage}")
        if serving:
            return None
        refusals = [worker.refusals[backend] for worker in self.workers if backend in worker.refusals]
        if refusals:
            return Reason("login_refused", f"a {backend} worker whose login works ({refusals[0]})")
        return Reason("no_worker", f"a {backend} worker")
