"""A run, as a producer follows and steers it."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from inspan.obstacles import FULL_DISK, Obstacles
from inspan.staffing import NoWorker, Staffing
from inspan_core.ledger.ledger import CannotStore, Unreachable
from inspan_core.ledger.stored_run import EventStream, StoredRun
from inspan_core.run.event import Event
from inspan_core.run.reason import Reason
from inspan_core.run.results import ENDED, CandidateResult, RunResult, WorkstreamResult
from inspan_core.settings import Settings

if TYPE_CHECKING:
    from inspan.changes.change import Change
    from inspan.changes.making import MadeChange
    from inspan.revise.revision import Revision

Planned = TypeVar("Planned")

LOOK_S = 1
WORKER_WAIT_S = 60
NO_SLOT = Reason("no_slot", "a slot")


class Run:
    """One execution of a job. Each method that can take long has an `_async` twin."""

    def __init__(
        self,
        record: StoredRun,
        settings: Settings,
        staffing: Staffing,
        notices: Sequence[str] = (),
        logins: Mapping[str, str | None] | None = None,
    ) -> None:
        self.id = record.id
        self.record = record
        self.staffing = staffing
        self.notices = list(notices)
        """What submit or the last change found worth saying; or which run this is, where none was named."""
        self.was_going = False
        """Whether it was running already when it was last changed from here."""
        self.logins = dict(logins or {})
        """Which login pays for each backend, as known at submit; None where no worker served it."""
        self._settings = settings

    def __repr__(self) -> str:
        return f"<Run {self.id}>"

    def status(self, *, brief: bool = False) -> RunResult:
        """`brief` leaves out the facts, and all but the start of each answer and output."""
        view = self.record.glance() if brief else self.record.read()
        result = view.result
        if any(branch.delivered_as for branch in result.branches):
            from inspan.delivery.base import look_at_bases

            look_at_bases(view, self.record.blobs)
        everything: list[WorkstreamResult | CandidateResult] = [*result.workstreams]
        everything += [rival for workstream in result.workstreams for rival in workstream.candidates]
        self._explain_waits([each for each in everything if each.state == "ready"], view.choices)
        self._explain_stalls(
            [workstream for workstream in result.workstreams if workstream.state in ("running", "landing")]
        )
        return result

    def obstacles(self) -> Obstacles:
        return Obstacles.read(self.record.ledger, self.id, self.staffing.workers())

    def events(self, *, follow: bool = True, worker_wait_s: float = WORKER_WAIT_S) -> Iterator[Event]:
        """Yield all that has happened, and then what happens until the run ends."""
        if follow:
            for events in self.follow("0", worker_wait_s, "events"):
                yield from events
            return
        cursor = "0"
        while events := self.record.events(cursor):
            yield from events
            cursor = events[-1].id

    async def events_async(self, *, worker_wait_s: float = WORKER_WAIT_S) -> AsyncIterator[Event]:
        batches = self.follow("0", worker_wait_s, "events")
        while (events := await asyncio.to_thread(next, batches, None)) is not None:
            for event in events:
                yield event

    def wait(self, timeout_s: float | None = None, *, worker_wait_s: float = WORKER_WAIT_S) -> RunResult:
        """Wait for the run to end, deliver its branches, and return how it went. A timeout leaves it running."""
        deadline = math.inf if timeout_s is None else time.monotonic() + timeout_s
        for _ in self.follow(self.record.read([]).cursor, worker_wait_s):
            if time.monotonic() > deadline and self.record.state() == "running":
                raise TimeoutError(f"The run {self.id} is still running after {timeout_s:g} s.")
        return self.deliver()

    async def wait_async(self, timeout_s: float | None = None, *, worker_wait_s: float = WORKER_WAIT_S) -> RunResult:
        async with asyncio.timeout(timeout_s):
            view = await asyncio.to_thread(self.record.read, [])
            batches = self.follow(view.cursor, worker_wait_s)
            while await asyncio.to_thread(next, batches, None) is not None:
                pass
        return await asyncio.to_thread(self.deliver)

    def deliver(self) -> RunResult:
        """Bring what has landed into the user's repositories, push it if the job says so, and answer review threads."""
        from inspan.delivery.deliver import deliver

        result = deliver(self.record, self._settings.home)
        if any(branch.pull_request for branch in result.branches):
            from inspan.revise.answering import answer_threads

            answer_threads(self.record, self._settings.home, result)
        return result

    def cancel(self, workstream: str | None = None, *, reason: str = "it was cancelled") -> RunResult:
        """Stop the run or one workstream, and return when its work has been saved."""
        self.record.cancel(workstream, reason)
        view = self.record.glance(self.record.require(workstream))
        stopping = {result.id for result in view.result.workstreams if result.state == "running"}
        for result in view.result.workstreams:
            stopping.update(rival.id for rival in result.candidates if rival.state == "running")
        if stopping:
            self._wait_until_cancelled(stopping, view.cursor)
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

        With a `note`, a workstream that is named is reopened even if it has landed. `budget` is the new total: of the
        workstream if one is named, else of the run.
        """
        from inspan.changes.correcting import retry

        return self.change(lambda change: retry(change, workstream, note, budget), detach=detach).opened

    async def retry_async(self, workstream: str | None = None, *, note: str | None = None) -> int:
        return await asyncio.to_thread(self.retry, workstream, note=note)

    def add(self, task: str, *, id: str | None = None, needs: Sequence[str] = (), detach: bool = False) -> str:
        """Give the run one more workstream, with the job's defaults. Return its id."""
        from inspan.changes.adding import add

        wanted = [needs] if isinstance(needs, str) else needs
        return self.change(lambda change: add(change, task, id, wanted), detach=detach).planned

    async def add_async(self, task: str, *, id: str | None = None, needs: Sequence[str] = ()) -> str:
        return await asyncio.to_thread(self.add, task, id=id, needs=needs)

    def drop(self, workstream: str, *, detach: bool = False) -> list[str]:
        """Take a workstream out, and revert what has landed of it. Return sentences on what that affects."""
        from inspan.changes.dropping import drop

        return self.change(lambda change: drop(change, change.workstream(workstream)), detach=detach).notices

    async def drop_async(self, workstream: str) -> list[str]:
        return await asyncio.to_thread(self.drop, workstream)

    def land(self, workstream: str, branch: str, *, detach: bool = False) -> list[str]:
        """Put a branch of the user's through the merge queue, as a workstream's work. Return sentences on that."""
        from inspan.changes.own_work import land

        return self.change(lambda change: land(change, change.workstream(workstream), branch), detach=detach).notices

    async def land_async(self, workstream: str, branch: str) -> list[str]:
        return await asyncio.to_thread(self.land, workstream, branch)

    def choose(self, workstream: str, candidate: int, *, detach: bool = False) -> list[str]:
        """Have a workstream take the work of another candidate, even if it has landed. Return sentences on that."""
        from inspan.changes.choosing import choose

        return self.change(
            lambda change: choose(change, change.workstream(workstream), candidate), detach=detach
        ).notices

    async def choose_async(self, workstream: str, candidate: int) -> list[str]:
        return await asyncio.to_thread(self.choose, workstream, candidate)

    def sync(self, *, detach: bool = False) -> list[str]:
        """Merge each base that has moved into its branch, through the merge queue. Return a sentence for each."""
        from inspan.changes.syncing import sync

        return self.change(sync, detach=detach).notices

    async def sync_async(self) -> list[str]:
        return await asyncio.to_thread(self.sync)

    def revise(
        self,
        *,
        watch: bool = False,
        rounds: int | None = None,
        detach: bool = False,
        say: Callable[[str], None] = lambda _: None,
        finish: Callable[[], RunResult] | None = None,
    ) -> "Revision":
        """Have the failed checks and review threads of its pull requests mended, pushed and answered.

        `watch` goes on until they are merged or closed, for `rounds` at most. `say` is given each sentence on what
        happens. `finish` stands in for `wait`, for a caller that shows progress.
        """
        from inspan.revise.revising import Revising

        revising = Revising(self, self._settings.home, say, finish or self.wait)
        return revising.revise(watch=watch, rounds=rounds, detach=detach)

    async def revise_async(self) -> "Revision":
        return await asyncio.to_thread(self.revise)

    def change(self, plan: "Callable[[Change], Planned]", *, detach: bool = False) -> "MadeChange[Planned]":
        """Make all that `plan` asks for in one step. It is called again if the run changes meanwhile.

        `detach` says that nobody may wait for the run, so that a worker has to do its pushing.
        """
        from inspan.changes.making import make_change

        def plan_and_publish(change: "Change") -> "Planned":
            change.go_on_from_here(detach=detach)
            return plan(change)

        made = make_change(self.record, self._settings.home, plan_and_publish)
        self.notices, self.was_going = made.notices, made.was_going
        self.staffing.ensure()
        return made

    def tell(self, workstream: str, text: str) -> None:
        """Answer an agent's question, or steer it: a running agent is interrupted, and goes on with the note."""
        self.record.tell(workstream, text)
        self.staffing.ensure()

    def diff(self, workstream: str | None = None, *, stat: bool = False) -> bytes:
        """Return a patch: of each branch, or of one workstream, landed or not."""
        from inspan.delivery.caches import using_caches
        from inspan.delivery.kept import diff

        with using_caches(self.record, self._settings.home):
            return diff(self.record, self._settings.home, workstream, stat=stat)

    def fetch(self, workstream: str | None = None, branch: str | None = None) -> str:
        """Deliver what has landed so far, or one workstream's work, landed or not. Return a sentence on where it is."""
        from inspan.delivery.caches import using_caches
        from inspan.delivery.fetch import fetch

        with using_caches(self.record, self._settings.home):
            return fetch(self.record, self._settings.home, workstream, branch)

    def follow(self, cursor: str, worker_wait_s: float | None, stream: EventStream = "states") -> Iterator[list[Event]]:
        """Yield the events after `cursor` until the run ends, at least once a second even if there is none.

        NoWorker is raised when some work has had no worker for `worker_wait_s`.
        """
        looked_at, staffed_at = -math.inf, time.monotonic()
        may_have_ended = True
        while True:
            try:
                if time.monotonic() - looked_at >= LOOK_S:
                    looked_at, may_have_ended = time.monotonic(), True
                    if self._is_staffed(looked_at - staffed_at, worker_wait_s):
                        staffed_at = looked_at
                has_ended = may_have_ended and self.record.state() != "running"
                events = self.record.events(cursor, stream=stream, block_s=0 if has_ended else LOOK_S)
            except Unreachable as error:
                self.staffing.ride_out_outage()
                staffed_at = time.monotonic()
                text = "Redis does not answer. Waiting for it to come back."
                if isinstance(error, CannotStore):
                    text = str(error)
                yield [Event(cursor, "warning", text=text, reason_code="redis_unreachable")]
                continue
            if has_ended and not events:
                return
            may_have_ended = has_ended or any(event.kind == "run" for event in events)
            if events:
                cursor = events[-1].id
            yield events

    def _is_staffed(self, unstaffed_s: float, worker_wait_s: float | None) -> bool:
        self.staffing.ensure()
        if worker_wait_s is None:
            return True
        lack = self.staffing.lack()
        if lack and unstaffed_s >= worker_wait_s * lack.share_of_wait:
            raise NoWorker(lack.message)
        return lack is None

    def _wait_until_cancelled(self, stopping: set[str], cursor: str) -> None:
        deadline = time.monotonic() + self._settings.lease_s + 5
        for events in self.follow(cursor, None):
            stopping -= {event.workstream for event in events if event.state in ENDED}
            if not stopping or time.monotonic() > deadline:
                return

    def _explain_waits(self, ready: Sequence[WorkstreamResult | CandidateResult], choices: Mapping[str, str]) -> None:
        if not ready:
            return
        obstacle_of = cache(self.obstacles().of)
        for workstream in ready:
            if workstream.reason_code == "needs_newer_worker":
                continue
            obstacle = obstacle_of(workstream.backend, choices.get(workstream.id, "")) or NO_SLOT
            text = f"it waits for {obstacle.text}"
            if workstream.reason:
                text += f" ({workstream.reason})"
            workstream.reason, workstream.reason_code = text, obstacle.code

    def _explain_stalls(self, busy: Sequence[WorkstreamResult]) -> None:
        if not busy:
            return
        if self.record.ledger.disk_problem():  # then no heartbeat arrives, and every worker seems gone
            for workstream in busy:
                workstream.explain(Reason(FULL_DISK.code, f"it waits for {FULL_DISK.text}"))
            return
        present = self.staffing.workers()
        living = {worker.name for worker in present}
        remedy = f"`inspan wait {self.id}` starts another" if self.staffing.is_local else "it waits for another"
        for workstream in busy:
            if not living or (workstream.state == "running" and workstream.worker not in living):
                workstream.explain(Reason("worker_lost", f"its worker is gone: {remedy}"))
            elif workstream.state == "landing" and all(worker.shortage for worker in present):
                text = f"it waits for room on {present[0].name}, where {present[0].shortage}"
                workstream.explain(Reason("worker_short_of_room", text))
