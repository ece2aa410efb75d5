"""A worker process, from its start to its hand-over."""

import logging
import os
import queue
import resource
import signal
import socket
import threading
import time
from collections.abc import Callable, Mapping

from inspan_core.errors import InspanError, UnfitError
from inspan_core.git.git import require_git
from inspan_core.ledger.lease import Leaseholder
from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.versions import version
from inspan_core.run.worker_info import WorkerInfo
from inspan_core.settings import Settings
from inspan_worker import backends
from inspan_worker.process.host import Host
from inspan_worker.sandbox.sandbox import sandbox_state
from inspan_worker.service.celery.celery_worker import CeleryWorker
from inspan_worker.service.expiry_thread import ExpiryThread
from inspan_worker.service.heartbeat import HeartbeatThread
from inspan_worker.service.intake import Intake
from inspan_worker.service.slots import Slots

OPEN_FILES = 10_240

log = logging.getLogger(__name__)


def serve(settings: Settings, url: str, name: str, logins: Mapping[str, str], slot_count: int, run: str | None) -> None:
    """Work until SIGTERM or SIGINT, or until `run` ends; then hand over what is running, and return."""
    require_git()
    _allow_many_files()
    info = WorkerInfo(
        name=name,
        host=socket.gethostname(),
        pid=os.getpid(),
        since=time.time(),
        slots=slot_count,
        logins=dict(logins),
        run=run,
        sandbox=sandbox_state(settings.sandbox),
        version=version(),
    )
    host = Host(settings, os.environ, backends.secret_files(os.environ, logins), is_sandboxed=info.sandbox == "on")
    host.keep_home()
    host.caps.start()

    ledger = Ledger.connect(url, patience_s=settings.outage_s, lease_s=settings.lease_s)
    celery = CeleryWorker(url, settings.lease_s, info, on_no_thread=lambda: host.faults.note("processes"))
    intake = Intake(celery, info, host)
    slots = Slots(host, Leaseholder(ledger, name, settings.lease_s), intake)

    def leave() -> None:
        slots.leave()
        celery.stop()

    leave_soon = _in_a_thread(leave)  # a signal may have interrupted code that has the lock of Celery's hub
    _on_signals(leave_soon)
    # In a partition no error comes, and a worker that waited for a reply would keep its agents past their leases.
    impatient = Ledger.connect(url, lease_s=settings.lease_s, timeout_s=settings.lease_s / 3)
    heartbeat = HeartbeatThread(Leaseholder(impatient, name, settings.lease_s), slots, intake, host, dismiss=leave)
    heartbeat.start()
    expiry = ExpiryThread(impatient, settings)
    expiry.start()
    for backend in logins:
        threading.Thread(target=backends.load, args=[backend], name="import", daemon=True).start()
    log.info("%s serves %s with %d slots", name, ", ".join(logins), slot_count)
    if info.sandbox_problem:
        log.warning("Agents run without a sandbox: %s", info.sandbox_problem)
    try:
        celery.run(slots.answer, slots.attempts, leave_soon)
        if not slots.is_leaving:
            raise InspanError("The worker has crashed; its log above says why. Start it again.")
        if heartbeat.has_given_up:
            raise UnfitError(f"The worker has not recovered in {settings.outage_s:g} s: {intake.info.shortage}.")
    finally:
        slots.leave()
        slots.wait_for_landings()
        heartbeat.sign_off()
        expiry.stop()


def _in_a_thread(action: Callable[[], None]) -> Callable[[], None]:
    """Return what sets it off. The thread starts now: by then the machine may have none to spare."""
    calls: queue.SimpleQueue[None] = queue.SimpleQueue()

    def wait_and_act() -> None:
        calls.get()
        action()

    threading.Thread(target=wait_and_act, name="leave", daemon=True).start()
    return lambda: calls.put(None)


def _on_signals(leave: Callable[[], None]) -> None:
    def handle(number: int, _: object) -> None:
        if number == signal.SIGINT:  # a hand-over can wait long for Redis; a second Ctrl-C does not
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        leave()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, handle)


def _allow_many_files() -> None:
    """A slot has several pipes and sockets, and the usual soft limit is 256 on macOS and 1,024 on Linux."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < OPEN_FILES else OPEN_FILES, hard))
