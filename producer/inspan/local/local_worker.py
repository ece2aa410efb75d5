"""The worker of one local run. It has the caller's environment, outlives the caller, and exits when the run ends."""

import contextlib
import logging
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Collection
from pathlib import Path

import psutil
from filelock import FileLock

from inspan.local.awake import keep_awake
from inspan.local.daemons import log_tail, saying_if_slow, start_daemon
from inspan.local.local_redis import LocalRedis
from inspan_core.errors import UnfitError
from inspan_core.ledger import workers
from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.stored_run import StoredRun
from inspan_core.ledger.upgrade import old_workers
from inspan_core.settings import log_of

CRASHED = 1
"""With any other exit status, a worker has said what is wrong, and another would say the same."""
MOST_CRASHES = 2


class LocalWorker:
    def __init__(self, home: Path, record: StoredRun) -> None:
        self._home = home
        self._record = record
        self._process: subprocess.Popen[bytes] | None = None
        self._crashes = 0
        self._log = log_of(home, record.id)

    def ensure(self, served: Collection[str], slots: int) -> None:
        """See to it that the run has a worker for each backend that no standing worker serves."""
        status = self._process.returncode if self._process else None
        if (status or 0) > 0 and (status != CRASHED or self._crashes >= MOST_CRASHES):
            raise UnfitError(f"The worker could not run. The end of {self._log}:\n{log_tail(self._log)}")
        self._log.parent.mkdir(exist_ok=True)
        with FileLock(self._log.with_name("lock")):
            is_its_own = self._record.backends()
            wanted = [backend for backend in is_its_own if is_its_own[backend] or backend not in served]
            if not wanted or (all(is_its_own[backend] for backend in wanted) and self.process()):
                return
            if (dead := self._record.field("local_worker")) and not self.process():
                workers.bury(self._record.ledger, dead)
            if status == CRASHED:
                self._crashes += 1
            name = f"{self._record.id}-{secrets.token_hex(2)}@{socket.gethostname()}"
            self._record.assign_local_worker(name, wanted)
            argv = [sys.executable, "-P", "-m", "inspan", "worker", "--for-run", self._record.id, "--name", name]
            argv += ["--slots", str(slots), *(f"--backend={backend}" for backend in wanted)]
            env = {**os.environ, "INSPAN_HOME": str(self._home), "INSPAN_URL": ""}
            self._process = start_daemon(argv, self._log, env=env)
            self._record.record_local_worker_pid(self._process.pid)
            keep_awake(self._process.pid, self._log)

    def process(self) -> psutil.Process | None:
        """Return the worker, if it is alive. Its id may have gone to another process since."""
        name, pid = self._record.field("local_worker"), self._record.field("local_worker_pid")
        try:
            process = psutil.Process(int(pid)) if name and pid else None
            return process if process and name in process.cmdline() else None
        except psutil.Error:
            return None


def stop_all(home: Path) -> bool:
    """Stop the private Redis and its workers. Return whether it was running."""
    server = LocalRedis(home)
    if not server.is_running:
        return False
    server.start()  # which waits, if it is still reading its data
    ledger = Ledger.connect(server.url)
    if problem := server.disk_problem(ledger):
        logging.getLogger(__name__).warning("%s", problem)
    server.require_room(ledger)
    with server.stopping():
        _stop_workers(home, ledger, server)
        server.require_room(ledger)  # what it has not written would be lost
    return True


def _stop_workers(home: Path, ledger: Ledger, server: LocalRedis) -> None:
    """Have every worker hand over its work, and wait until they are gone."""
    processes = {process for run in StoredRun.all(ledger) if (process := LocalWorker(home, run).process())}
    for worker in [*workers.living(ledger), *old_workers(ledger)]:
        with contextlib.suppress(psutil.Error):
            if (process := psutil.Process(worker.pid)).create_time() < worker.since + 1:
                processes.add(process)
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.terminate()
    for process in processes:
        # Not `wait`: the worker's parent may be slow to collect it.
        waiting = saying_if_slow(f"Waiting for the worker with the process id {process.pid} to save its work.")
        with waiting, contextlib.suppress(psutil.Error):
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                server.require_room(ledger)  # or the worker would wait for it for minutes
                time.sleep(0.01)
