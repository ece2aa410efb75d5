"""A worker process: a real Celery worker whose one task answers wake-ups."""

import logging
import os
import resource
import signal
import socket
import threading
import time
import warnings
from collections.abc import Mapping
from typing import Any

from celery.apps.worker import Worker
from celery.exceptions import SecurityWarning
from celery.worker import state
from celery.worker.control import control_command, inspect_command

from inspan_core.git.git import require_git
from inspan_core.ledger.lease import Leaseholder
from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.workers import TASK, WorkerInfo
from inspan_core.settings import Settings
from inspan_worker import backends
from inspan_worker.process.host import Host
from inspan_worker.sandbox.sandbox import sandbox_state
from inspan_worker.service.celery.app import make_app
from inspan_worker.service.celery.pool import Pool
from inspan_worker.service.heartbeat import OUTAGE_S, HeartbeatThread
from inspan_worker.service.intake import Intake
from inspan_worker.service.slots import Slots

OPEN_FILES = 10_240

log = logging.getLogger(__name__)


class _Worker(Worker):  # type: ignore[misc]
    def install_platform_tweaks(self, worker: Any) -> None:
        """Celery's signal handlers would wait hours for attempts to end. `serve` installs its own."""

    def setup_logging(self, colorize: bool | None = None) -> bool:
        return True


def serve(settings: Settings, url: str, name: str, logins: Mapping[str, str], slots: int, run: str | None) -> None:
    """Work until SIGTERM or SIGINT, or until `run` ends; then hand over what is running, and return."""
    require_git()
    _allow_many_files()
    sandbox = sandbox_state(settings.sandbox)
    info = WorkerInfo(name, socket.gethostname(), os.getpid(), time.time(), slots, dict(logins), run, sandbox)
    host = Host(settings, os.environ, backends.secret_files(os.environ, logins), is_sandboxed=sandbox == "on")
    settings.home.mkdir(parents=True, exist_ok=True)
    os.chdir(settings.home)  # Celery imports from the current directory, and litellm reads a .env there
    app = make_app(url)

    def attempt(task: Any) -> None:
        crew.answer(task.request.delivery_info["routing_key"])

    app.task(attempt, name=TASK, bind=True, send_events=False)
    warnings.simplefilter("ignore", SecurityWarning)  # about pickle, which this app refuses
    options = {"pool_cls": Pool, "without_mingle": True, "without_gossip": True, "quiet": True}
    worker = _Worker(app=app, hostname=name, queues=info.queues, concurrency=slots, **options)
    holder = Leaseholder(Ledger.connect(url, patience_s=OUTAGE_S), name, settings.lease_s)
    crew = Slots(host, holder, Intake(worker, info, settings))

    def leave(*_: object) -> None:
        crew.leave()
        state.should_stop = 0
        worker.pool.wake()

    def leave_soon(*_: object, **__: object) -> None:
        """In a thread, because a signal may have interrupted code that holds the hub's lock."""
        threading.Thread(target=leave).start()

    def active(*_: object, **__: object) -> list[dict[str, Any]]:
        return [
            {"id": attempt, "name": TASK, "acknowledged": True, "worker_pid": info.pid} for attempt in crew.attempts()
        ]

    def interrupted(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a hand-over can wait long for Redis; a second Ctrl-C does not
        leave_soon()

    signal.signal(signal.SIGINT, interrupted)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, leave_soon)
    # For a worker's page in Flower. Celery's own would wait for attempts to end, and list wake-ups.
    control_command(name="shutdown")(leave_soon)
    inspect_command(name="active")(active)
    upkeep = HeartbeatThread(crew, url, dismiss=leave)
    upkeep.start()
    for backend in logins:
        threading.Thread(target=backends.load, args=[backend], name="import", daemon=True).start()
    log.info("%s serves %s with %d slots", name, ", ".join(logins), slots)
    if sandbox not in ("on", "off"):
        log.warning("Agents run without a sandbox: %s", sandbox)
    try:
        worker.start()
    finally:
        crew.leave()
        crew.wait_for_landers()
        upkeep.sign_off()


def _allow_many_files() -> None:
    """A slot holds several pipes and sockets, and the usual soft limit is 256 on macOS and 1,024 on Linux."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < OPEN_FILES else OPEN_FILES, hard))
