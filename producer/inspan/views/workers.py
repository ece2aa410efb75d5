"""The workers of a fleet, and each backend's backlog."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from inspan.fleet import Fleet
from inspan.views.text import columns, duration, one_line
from inspan_core.ledger.pauses import longest_pauses_s
from inspan_core.ledger.versions import version
from inspan_core.run.worker_info import WorkerInfo


@dataclass(frozen=True)
class Backlog:
    ready: int
    running: int
    cap: int | None
    paused_s: float | None
    slots: int
    gate_runs_ready: int
    gate_runs_running: int


def backlogs(fleet: Fleet, workers: Sequence[WorkerInfo]) -> dict[str, Backlog]:
    paused, found = longest_pauses_s(fleet.ledger), {}
    for backend, tally in fleet.backlog().items():
        slots = sum(worker.slots for worker in workers if backend in worker.open_backends)
        found[backend] = Backlog(
            tally.ready, tally.running, tally.cap, paused.get(backend), slots, tally.trials_ready, tally.trials_running
        )
    return found


def render(workers: Sequence[WorkerInfo], by_backend: Mapping[str, Backlog]) -> str:
    sections = ["No worker is running."]
    if workers:
        headings = ("WORKER", "HOST", "BACKENDS", "IN USE", "GATES", "SANDBOX", "HEALTH")
        sections = [columns([headings, *map(_worker_row, workers)])]
    if by_backend:
        rows = [_backlog_row(backend, backlog) for backend, backlog in by_backend.items()]
        sections.append(columns([("BACKEND", "READY", "RUNNING", "GATES", "SLOTS", "CAP", ""), *rows]))
    troubles = [f"{worker.name}: {one_line(trouble)}" for worker in workers for trouble in _troubles(worker)]
    if troubles:
        sections.append("\n".join(troubles))
    return "\n\n".join(sections)


def _worker_row(worker: WorkerInfo) -> tuple[str, ...]:
    backends = ", ".join(worker.logins)
    if worker.run:
        backends += f" (for run {worker.run})"
    sandbox = "on" if worker.sandbox == "on" else "off"
    in_use = f"{worker.busy}/{worker.slots}", f"{worker.trials}/{worker.slots}"
    return worker.name, worker.host, backends, *in_use, sandbox, _health(worker)


def _health(worker: WorkerInfo) -> str:
    if worker.shortage:
        return "unhealthy: no room"
    if worker.refusals:
        return f"login refused: {', '.join(worker.refusals)}"
    return "ok"


def _troubles(worker: WorkerInfo) -> list[str]:
    troubles = [worker.shortage, *worker.refusals.values(), worker.sandbox_problem, *worker.kept]
    if worker.version != version():
        troubles.append(f"it has version {worker.version}, and this command {version()}")
    return [text for text in troubles if text]


def _backlog_row(backend: str, backlog: Backlog) -> tuple[str, ...]:
    note = ""
    if not backlog.slots and backlog.ready:
        note = "no worker takes its work"
    elif backlog.paused_s:
        note = f"a login is paused for {duration(backlog.paused_s)}"
    cap = "-" if backlog.cap is None else str(backlog.cap)
    gates = str(backlog.gate_runs_ready + backlog.gate_runs_running)
    return backend, str(backlog.ready), str(backlog.running), gates, str(backlog.slots), cap, note
