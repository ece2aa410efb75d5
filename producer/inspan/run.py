"""A run, as a producer follows and steers it."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from inspan_core.errors import UnfitError
from inspan_core.ledger import workers
from inspan_core.ledger.ledger import Unreachable
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.ledger.tally import tallies
from inspan_core.run.event import Event
from inspan_core.run.results import RunResult
from inspan_core.settings import DEFAULT_SLOTS

if TYPE_CHECKING:
    from inspan.fleet import Fleet
    from inspan.local.local_worker import LocalWorker

LOOK_S = 1
WORKER_WAIT_S = 60


class Run:
    """One execution of a job. Each method that can take long has an `_async` twin."""

    def __init__(self, fleet: "Fleet", record: StoredRun) -> None:
        self.fleet = fleet
        self.record = record
        self.id = record.id
        self.notices: list[str] = []
        """What submit found worth saying."""
        self.logins: dict[str, str | None] = {}
        """Which login pays for each backend, as known at submit; None where no worker served it."""

    def __repr__(self) -> str:
        return f"<Run {self.id}>"

    def status(self) -> RunResult:
        result = self.record.read().result
        ready = [workstream for workstream in result.workstreams if workstream.state == "ready"]
        obstacles = self.obstacles({workstream.backend for workstream in ready})
        for workstream in ready:
            waits = obstacles.get(workstream.backend, "a slot")
            workstream.reason = f"it waits for {waits}" + (f" ({workstream.reason})" if workstream.reason else "")
        if busy := [workstream for workstream in result.workstreams if workstream.state in ("running", "landing")]:
            living = {worker.name for worker in self._workers()}
            remedy = f"`inspan wait {self.id}` starts another" if self.fleet.local else "it waits for another"
            for workstream in busy:
                if not living or (workstream.state == "running" and workstream.worker not in living):
                    workstream.reason = f"its worker is gone: {remedy}"
        return result

    def obstacles(self, backends: Collection[str]) -> dict[str, str]:
        """Return, for each of these backends that cannot start an attempt now, what it waits for."""
        if not backends:
            return {}
        ledger, crew = self.record.ledger, self._workers()
        if workers.is_full(ledger):
            return dict.fromkeys(backends, "memory in Redis: run `inspan prune`, or raise its maxmemory")
        pauses, counts, obstacles = workers.pauses(ledger), tallies(ledger), {}
        for name in backends:
            serving = [worker for worker in crew if name in worker.logins]
            if name in pauses:
                until = time.strftime("%H:%M:%S", time.localtime(time.time() + pauses[name]))
                obstacles[name] = f"the rate limit of {name} to end, at about {until}"
            elif counts[name].is_capped:
                obstacles[name] = f"room under the cap of {counts[name].cap} on {name}, which `inspan cap` changes"
            elif serving and all(worker.shortage for worker in serving):
                obstacles[name] = f"room on {serving[0].name}, where {serving[0].shortage}"
            elif not serving:
                refusals = [worker.refusals[name] for worker in crew if name in worker.refusals]
                obstacles[name] = f"a {name} worker" + (f" whose login works ({refusals[0]})" if refusals else "")
        return obstacles

    def events(self, *, follow: bool = True, worker_wait_s: float = WORKER_WAIT_S) -> Iterator[Event]:
        """Yield all that has happened, and then what happens until the run ends."""
        if follow:
            for events in self.follow("0", worker_wait_s):
                yield from events
            return
        cursor = "0"
        while events := self.record.events(cursor):
            yield from events
            cursor = events[-1].id

    async def events_async(self, *, worker_wait_s: float = WORKER_WAIT_S) -> AsyncIterator[Event]:
        batches = self.follow("0", worker_wait_s)
        while (events := await asyncio.to_thread(next, batches, None)) is not None:
            for event in events:
                yield event

    def wait(self, timeout_s: float | None = None, *, worker_wait_s: float = WORKER_WAIT_S) -> RunResult:
        """Wait for the run to end, deliver its branches, and return how it went. A timeout leaves it running."""
        began = time.monotonic()
        for _ in self.follow(self.record.read([]).cursor, worker_wait_s):
            if timeout_s is not None and time.monotonic() - began > timeout_s and self.record.state() == "running":
                raise TimeoutError(f"The run {self.id} is still running after {timeout_s:g} s.")
        return self.deliver()

    async def wait_async(self, timeout_s: float | None = None, *, worker_wait_s: float = WORKER_WAIT_S) -> RunResult:
        async with asyncio.timeout(timeout_s):
            async for _ in self.events_async(worker_wait_s=worker_wait_s):
                pass
        return await asyncio.to_thread(self.deliver)

    def deliver(self) -> RunResult:
        """Bring what has landed into the user's repositories, and push it if the job says so."""
        from inspan.delivery.deliver import deliver

        return deliver(self.record, self.fleet.settings.home)

    def cancel(self, workstream: str | None = None, *, reason: str = "it was cancelled") -> RunResult:
        """Stop the run or one workstream, and return when its work has been saved."""
        self.record.cancel(workstream, reason)
        reading = self.record.read([workstream] if workstream else None)
        stopping = {result.id for result in reading.result.workstreams if result.state == "running"}
        deadline = time.monotonic() + self.fleet.settings.lease_s + 5
        for events in self.follow(reading.cursor, None) if stopping else ():
            stopping -= {event.workstream for event in events if event.state == "cancelled"}
            if not stopping or time.monotonic() > deadline:
                break
        return self.status()

    async def cancel_async(self, workstream: str | None = None) -> RunResult:
        return await asyncio.to_thread(self.cancel, workstream)

    def retry(
        self,
        workstream: str | None = None,
        *,
        note: str | None = None,
        budget: float | None = None,
        detach: bool = False,
    ) -> int:
        """Run again what is not done, from the work that was kept. Return how many workstreams that is.

        `budget` is the new total: of the workstream if one is named, else of the run.
        """
        from inspan.submit.copies import refresh_copies

        self.record.require(workstream)
        refresh_copies(self.record)
        if budget:
            self.record.set_budget(workstream, budget)
        self.record.amend(publisher="worker" if detach else "client")
        count = self.record.retry(workstream, note)
        self.staff()
        return count

    async def retry_async(self, workstream: str | None = None, *, note: str | None = None) -> int:
        return await asyncio.to_thread(self.retry, workstream, note=note)

    def tell(self, workstream: str, text: str) -> None:
        """Answer an agent's question, or steer it: a running agent is interrupted, and goes on with the note."""
        self.record.tell(workstream, text)
        self.staff()

    def diff(self, workstream: str | None = None, *, stat: bool = False) -> bytes:
        """Return a patch: of each branch, or of one workstream, landed or not."""
        from inspan.delivery.kept import diff

        return diff(self.record, self.fleet.settings.home, workstream, stat=stat)

    def fetch(self, workstream: str, branch: str | None = None) -> str:
        """Put a workstream's work that has not landed on a branch of its own, and return a sentence on where."""
        from inspan.delivery.kept import fetch

        return fetch(self.record, self.fleet.settings.home, workstream, branch)

    def staff(self) -> None:
        """In local mode, start the run's worker if it has none."""
        if self.fleet.local and not self.fleet.local.was_stopped:
            slots = self.fleet.slots or int(self.record.field("slots") or DEFAULT_SLOTS)
            self._attendant.ensure(self.fleet.logins(), slots)

    def follow(self, cursor: str, worker_wait_s: float | None) -> Iterator[list[Event]]:
        """Yield the events after `cursor` until the run ends, at least once a second even if there is none."""
        looked_at, staffed_at, may_have_ended = -LOOK_S * 1.0, time.monotonic(), True
        while True:
            try:
                if time.monotonic() - looked_at >= LOOK_S:
                    looked_at, may_have_ended = time.monotonic(), True
                    self.staff()
                    if worker_wait_s is None or not (missing := self._unserved()):
                        staffed_at = looked_at
                    elif looked_at - staffed_at >= worker_wait_s:
                        raise UnfitError(self._no_worker(missing))
                ended = may_have_ended and self.record.state() != "running"
                events = self.record.events(cursor, block_s=0 if ended else LOOK_S)
            except Unreachable:
                self._ride_out_outage()
                staffed_at = time.monotonic()
                yield [Event(cursor, "warning", text="Redis does not answer. Waiting for it to come back.")]
                continue
            if ended and not events:
                return
            may_have_ended = ended or any(event.kind == "run" for event in events)
            cursor = events[-1].id if events else cursor
            yield events

    @cached_property
    def _attendant(self) -> "LocalWorker":
        from inspan.local.local_worker import LocalWorker

        return LocalWorker(self.fleet.settings.home, self.record)

    def _workers(self) -> list[workers.WorkerInfo]:
        return [worker for worker in self.fleet.workers() if worker.run in (None, self.id)]

    def _served(self) -> set[str]:
        return {backend for worker in self._workers() for backend in worker.logins}

    def _unserved(self) -> list[str]:
        if self.fleet.local:
            return []
        backends, served = self.record.backends(), self._served()
        deserted = not served.intersection(backends)
        return [name for name in backends if name not in served and (deserted or self.record.has_ready(name))]

    def _no_worker(self, missing: list[str]) -> str:
        refusals = [worker.refusals[name] for worker in self._workers() for name in missing if name in worker.refusals]
        return "".join(f"{refusal}\n" for refusal in refusals) + (
            f"No worker serves {', '.join(missing)}. Served: {', '.join(sorted(self._served())) or 'nothing'}. "
            f"The run stays queued: start `inspan worker --backend {missing[0]}`, then `inspan wait {self.id}`."
        )

    def _ride_out_outage(self) -> None:
        if self.fleet.local and self.fleet.local.was_stopped:
            raise UnfitError(f"`inspan down` has stopped the fleet. `inspan wait {self.id}` goes on with the run.")
        if self.fleet.local:
            self.fleet.local.start()
