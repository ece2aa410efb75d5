"""The fleet, as a producer sees it."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from redis.exceptions import NoPermissionError

from inspan.here import Here
from inspan.latest import choose_latest
from inspan.local.local_redis import LocalRedis
from inspan.run import WORKER_WAIT_S, Run
from inspan.staffing import Staffing
from inspan_core.errors import InputError, UnfitError, suggest
from inspan_core.ledger import workers
from inspan_core.ledger.ledger import FREE_THE_DISK, Ledger
from inspan_core.ledger.listing import list_runs
from inspan_core.ledger.scores import scorecard
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.ledger.tally import Tally, set_cap, tallies
from inspan_core.ledger.upgrade import upgrade
from inspan_core.run.backend_score import BackendScore
from inspan_core.run.run_summary import RunSummary
from inspan_core.run.trial import BaseFinding
from inspan_core.run.worker_info import WorkerInfo
from inspan_core.settings import MOST_SLOTS, Settings

if TYPE_CHECKING:
    from inspan_core.job.job import Job

PATIENCE_S = 3


class Fleet:
    """The workers behind one Redis. Without `url` or INSPAN_URL, that is a private Redis on this machine.

    >>> run = Fleet().submit(Job.load("job.yaml"))
    >>> run.wait().state
    'done'
    """

    def __init__(
        self, url: str | None = None, *, home: str | os.PathLike[str] | None = None, slots: int | None = None
    ) -> None:
        """`slots` is how many attempts the worker of a local run has going at once."""
        settings = Settings.from_env()
        self.settings = replace(settings, url=url or settings.url, home=Path(home or settings.home).absolute())
        self.slots = slots
        self.local = None if self.settings.url else LocalRedis(self.settings.home)
        self.url = self.local.url if self.local else str(self.settings.url)

    @cached_property
    def ledger(self) -> Ledger:
        if self.local:
            self.local.start()
        ledger = Ledger.connect(self.url, patience_s=PATIENCE_S, lease_s=self.settings.lease_s)
        try:
            upgrade(ledger)
        except NoPermissionError:
            ledger.require_all_rights()  # which names them all, and the fix
            raise
        return ledger

    def submit(self, job: "Job", *, resume: bool = False, detach: bool = False) -> Run:
        """Check a job and queue it.

        With `resume`, it goes on with the last run of its file, edited or not; a job with no file has to be unchanged
        for that. `detach` says that nobody may wait for the run, so that a worker has to do its pushing.
        """
        from inspan.delivery.signing import SIGNING_NOTICE
        from inspan.submit.left_out import left_out_notices
        from inspan.submit.pull_requests import check_pull_requests
        from inspan.submit.submission import Submission

        submission = Submission(job)
        living = self.workers()
        standing_logins = _logins(living)
        own_logins = submission.check_here(standing_logins) if self.local else {}
        notices = [*self._sandbox_notices(living, starts_worker=bool(own_logins))]
        specs = [*submission.specs, *submission.rivals]
        notices += left_out_notices(submission.checkouts, specs, os.environ, is_local=bool(self.local))
        notices += check_pull_requests(job, submission.branches, opens_here=bool(self.local) or not detach)
        if detach and submission.pushes and submission.is_to_be_signed():
            notices.append(SIGNING_NOTICE)
            detach = False

        wishes = submission.wishes("worker" if detach else "client", self.slots)
        if resume:
            from inspan.changes.last_run import run_or_go_on

            record, news = run_or_go_on(self.ledger, submission, wishes, self.settings.home)
            notices += news
        else:
            record = submission.queue(self.ledger, wishes)
        staffing = self._staffing(record)
        staffing.ensure()
        logins = {backend: (standing_logins | own_logins).get(backend) for backend in submission.backends}
        return Run(record, self.settings, staffing, list(dict.fromkeys(submission.notices + notices)), logins)

    async def submit_async(self, job: "Job", *, resume: bool = False, detach: bool = False) -> Run:
        return await asyncio.to_thread(self.submit, job, resume=resume, detach=detach)

    def check_gates(self, job: "Job", *, worker_wait_s: float = WORKER_WAIT_S) -> list[BaseFinding]:
        """Run a job's setup and gates on its base, as its run would, with no agent."""
        from inspan.submit.submission import Submission
        from inspan_worker import backends

        submission = Submission(job)
        is_served = not self.local or _logins(self.workers()).keys() >= set(submission.backends)
        record = submission.queue_base_check(
            self.ledger, submission.backends if is_served else [backends.NO_LOGIN_BACKEND]
        )
        if not record:
            return []
        try:
            for _ in Run(record, self.settings, self._staffing(record)).follow("0", worker_wait_s):
                pass
            return record.base_findings()
        finally:
            record.cancel(None, "the check was ended")
            record.delete()

    def run(self, run: str | None = None, *, to_change: bool = False) -> Run:
        """Return a run by its id, or the latest of the repository around the current directory.

        Outside a repository that may be a run which was started elsewhere, unless it is wanted `to_change`.
        """
        notices: list[str] = []
        if not run:
            latest = choose_latest(list_runs(self.ledger), self._here(), to_change=to_change)
            run, notices = latest.run, latest.notices
        if problem := self.disk_problem():
            notices = [*notices, f"{problem} {FREE_THE_DISK}"]
        record = StoredRun.find(self.ledger, run)
        return Run(record, self.settings, self._staffing(record), notices)

    def runs(self, *, here: bool = False, limit: int | None = None) -> list[RunSummary]:
        """Return the runs, the latest first. `here` keeps those of this repository, and those started in it."""
        if limit is not None and limit < 1:
            raise InputError(f"A limit is a number of runs from 1, not {limit}.")
        runs = list_runs(self.ledger)
        if here:
            place = self._here()
            runs = (run for run in runs if place.is_worked_on_by(run) or place.has_submitted(run))
        return [run.summary for run in islice(runs, limit)]

    def scorecard(self, runs: Sequence[str] | None = None) -> list[BackendScore]:
        """Return how each backend and model has done in these runs, or in all that are kept."""
        return scorecard(self.ledger, [run.run for run in self.runs()] if runs is None else runs)

    def workers(self) -> list[WorkerInfo]:
        return workers.living(self.ledger)

    def disk_problem(self) -> str | None:
        """Return what keeps Redis from writing to its disk. It can still be read then."""
        ledger = self.ledger
        return self.local.disk_problem(ledger) if self.local else ledger.disk_problem()

    def backlog(self) -> dict[str, Tally]:
        """Return the ready and running work of each backend that has work, a cap or a worker."""
        counts = tallies(self.ledger)
        shown = {backend for backend, tally in counts.items() if tally.demand or tally.cap is not None}
        for worker in self.workers():
            shown.update(worker.logins)
        return {backend: counts[backend] for backend in sorted(shown)}

    def scale(self, backend: str, slots: int) -> list[WorkerInfo]:
        """Give each worker of a backend this many slots, and return them when they have. What is running goes on."""
        if not 1 <= slots <= MOST_SLOTS:
            raise InputError(f"A worker has 1 to {MOST_SLOTS} slots. To start nothing: `inspan cap {backend} 0`.")
        names = {worker.name for worker in self.workers() if backend in worker.logins}
        if not names:
            self._require_backend(backend)
            raise UnfitError(
                f"No worker serves {backend}.", f"Start one: inspan worker --backend {backend} --slots {slots}"
            )
        for name in names:
            workers.resize(self.ledger, name, slots)
        while any(worker.slots != slots and workers.is_resizing(self.ledger, worker.name) for worker in self.workers()):
            time.sleep(0.05)
        return [worker for worker in self.workers() if worker.name in names]

    def cap(self, backend: str, attempts: int | None) -> None:
        """Limit how many attempts of a backend run at once in the whole fleet. None lifts the limit."""
        if attempts is not None and not 0 <= attempts < 1_000_000:
            raise InputError(f"A cap is a number of attempts from 0 to under a million, not {attempts}.")
        if backend not in self.backlog():
            self._require_backend(backend)
        set_cap(self.ledger, backend, attempts)

    def drain(self, worker: str) -> None:
        """Have a worker hand its work over and exit. Return when it has."""
        names = self._worker_names()
        if worker not in names:
            hint = suggest(worker, names) if names else "None is running."
            raise InputError(f"There is no worker {worker!r}. {hint}")
        workers.drain(self.ledger, worker)
        while worker in self._worker_names():
            time.sleep(0.05)

    def down(self) -> bool:
        """Stop the private Redis and its workers, which save their work first. Return whether it was running."""
        from inspan.local.local_worker import stop_all

        if not self.local:
            raise InputError("INSPAN_URL is set, and inspan stops only the Redis that it started. Unset INSPAN_URL.")
        vars(self).pop("ledger", None)
        return stop_all(self.settings.home)

    def _here(self) -> Here:
        return Here.look(is_shared=not self.local)

    def _require_backend(self, name: str) -> None:
        from inspan_worker import backends

        backends.info(name)  # which refuses an unknown one

    def _staffing(self, record: StoredRun) -> Staffing:
        return Staffing(record, self.settings.home, self.local, self.slots)

    def _worker_names(self) -> list[str]:
        return [worker.name for worker in self.workers()]

    def _sandbox_notices(self, living: list[WorkerInfo], *, starts_worker: bool) -> Iterator[str]:
        from inspan_worker.sandbox.sandbox import sandbox_state

        states = {worker.host: worker.sandbox for worker in living if not worker.run}
        if starts_worker:
            states["this machine"] = sandbox_state(self.settings.sandbox)
        for host, state in states.items():
            if state not in ("on", "off"):
                yield f"Agents on {host} run without a sandbox: {state}."


def _logins(living: list[WorkerInfo]) -> dict[str, str]:
    """Return the backends that standing workers serve, and which logins pay for each."""
    payers = defaultdict(list)
    for worker in living:
        if not worker.run:
            for backend, login in worker.working_logins.items():
                payers[backend].append(f"{login} on {worker.host}")
    return {backend: ", ".join(dict.fromkeys(logins)) for backend, logins in payers.items()}
