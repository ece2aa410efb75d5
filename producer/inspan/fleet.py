"""The fleet, as a producer sees it."""

import asyncio
import os
import shutil
import time
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from inspan.local.local_redis import LocalRedis
from inspan.run import Run
from inspan_core.errors import InputError, UnfitError, suggest
from inspan_core.ledger import workers
from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.ledger.tally import Tally, set_cap, tallies
from inspan_core.ledger.workers import MOST_SLOTS, WorkerInfo
from inspan_core.settings import Settings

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
        return Ledger.connect(self.url, patience_s=PATIENCE_S)

    def submit(self, job: "Job", *, resume: bool = False, detach: bool = False) -> Run:
        """Check a job and queue it.

        With `resume`, an unchanged job on an unchanged base goes on with its last run. `detach` says that nobody may
        wait for the run, so that a worker has to do its pushing.
        """
        from inspan.delivery.signing import signs_commits
        from inspan.submit.copies import refresh_copies
        from inspan.submit.submission import Submission

        submission = Submission(job)
        crew = self.workers()
        standing = _logins(crew)
        logins = standing | (submission.check_here(standing) if self.local else {})
        submission.notices += self._sandbox_notices(crew, starts_worker=logins != standing)
        if job.pr and (self.local or not detach) and not shutil.which("gh"):
            raise UnfitError("`pr` needs the GitHub CLI. Install gh, then run `gh auth login`.")
        if detach and submission.pushes and any(signs_commits(it.git) for it in submission.repositories.values()):
            submission.notices.append("Your git config signs commits, which a worker cannot: `inspan wait` will push.")
            detach = False
        fields = {"publisher": "worker" if detach else "client"} | ({"slots": str(self.slots)} if self.slots else {})
        if record := resume and StoredRun.last_of(self.ledger, submission.fingerprint):
            submission.notices.append(f"This job is unchanged, so its run {record.id} goes on. --again starts anew.")
            record.amend(**submission.wishes(), **fields)
            refresh_copies(record)
            record.retry(None, None)
        else:
            record = submission.queue(self.ledger, fields)
        run = Run(self, record)
        run.notices = submission.notices
        used = dict.fromkeys(backend for spec in submission.specs for backend in spec.backend)
        run.logins = {backend: logins.get(backend) for backend in used}
        run.staff()
        return run

    async def submit_async(self, job: "Job", *, resume: bool = False, detach: bool = False) -> Run:
        return await asyncio.to_thread(self.submit, job, resume=resume, detach=detach)

    def run(self, run: str | None = None) -> Run:
        """Return a run by its id, or the latest."""
        return Run(self, StoredRun.find(self.ledger, run))

    def workers(self) -> list[WorkerInfo]:
        return workers.living(self.ledger)

    def logins(self) -> dict[str, str]:
        """Return the backends that standing workers serve, and which logins pay for each."""
        return _logins(self.workers())

    def backlog(self) -> dict[str, Tally]:
        """Return the ready and running work of each backend that has work, a cap or a worker."""
        counts = tallies(self.ledger)
        in_use = {name for name, it in counts.items() if it.ready or it.running or it.cap is not None}
        return {name: counts[name] for name in sorted(in_use.union(*(it.logins for it in self.workers())))}

    def scale(self, backend: str, slots: int) -> list[WorkerInfo]:
        """Give each worker of a backend this many slots, and return them when they have. What is running goes on."""
        if not 1 <= slots <= MOST_SLOTS:
            raise InputError(f"A worker has 1 to {MOST_SLOTS} slots. To start nothing: `inspan cap {backend} 0`.")
        if not (names := {it.name for it in self.workers() if backend in it.logins | it.refusals}):
            self._require_backend(backend)
            raise UnfitError(
                f"No worker serves {backend}. Start one: inspan worker --backend {backend} --slots {slots}"
            )
        for name in names:
            workers.resize(self.ledger, name, slots)
        while any(it.slots != slots and workers.is_resizing(self.ledger, it.name) for it in self.workers()):
            time.sleep(0.05)
        return [it for it in self.workers() if it.name in names]

    def cap(self, backend: str, attempts: int | None) -> None:
        """Limit how many attempts of a backend run at once in the whole fleet. None lifts the limit."""
        if attempts is not None and not 0 <= attempts < 1_000_000:
            raise InputError(f"A cap is a number of attempts from 0 to under a million, not {attempts}.")
        if backend not in self.backlog():
            self._require_backend(backend)
        set_cap(self.ledger, backend, attempts)

    def drain(self, worker: str) -> None:
        """Have a worker hand its work over and exit. Return when it has."""
        names = [it.name for it in self.workers()]
        if worker not in names:
            raise InputError(
                f"There is no worker {worker!r}. {suggest(worker, names) if names else 'None is running.'}"
            )
        workers.drain(self.ledger, worker)
        while worker in [it.name for it in self.workers()]:
            time.sleep(0.05)

    def down(self) -> bool:
        """Stop the private Redis and its workers, which save their work first. Return whether it was running."""
        from inspan.local.local_worker import stop_all

        if not self.local:
            raise InputError("INSPAN_URL is set, and inspan stops only the Redis that it started. Unset INSPAN_URL.")
        vars(self).pop("ledger", None)
        return stop_all(self.settings.home)

    def _require_backend(self, name: str) -> None:
        from inspan_worker import backends

        backends.features(name)  # which refuses an unknown one

    def _sandbox_notices(self, crew: list[WorkerInfo], *, starts_worker: bool) -> list[str]:
        from inspan_worker.sandbox.sandbox import sandbox_state

        states = {worker.host: worker.sandbox for worker in crew if not worker.run}
        if starts_worker:
            states["this machine"] = sandbox_state(self.settings.sandbox)
        lacking = {host: state for host, state in states.items() if state not in ("on", "off")}
        return [f"Agents on {host} run without a sandbox: {state}." for host, state in lacking.items()]


def _logins(crew: list[WorkerInfo]) -> dict[str, str]:
    payers: dict[str, dict[str, None]] = {}
    for worker in crew:
        for backend, login in worker.logins.items() if not worker.run else ():
            payers.setdefault(backend, {})[f"{login} on {worker.host}"] = None
    return {backend: ", ".join(logins) for backend, logins in payers.items()}
