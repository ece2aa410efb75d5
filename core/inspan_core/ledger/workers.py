"""The workers in the ledger: who is there, and the upkeep that each does."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from inspan_core.ledger.lease import Lease, Leaseholder
from inspan_core.ledger.ledger import Ledger, key
from inspan_core.run.record import Record

TASK = "inspan.attempt"
MOST_SLOTS = 4096
BROKER_PREFIX = key("celery", "")


@dataclass(frozen=True)
class WorkerInfo(Record):
    name: str
    host: str
    pid: int
    since: float
    slots: int
    logins: dict[str, str]
    """The backends that it serves, each with the login that pays."""
    run: str | None = None
    """The one run that it attends; None for a standing worker."""
    sandbox: str = "off"
    """`on`, `off`, or why it cannot work there."""
    refusals: dict[str, str] = field(default_factory=dict)
    """The backends that it has stopped serving, each with what its provider said."""
    busy: int = 0
    """How many of its slots are in use."""
    shortage: str | None = None
    """The want of disk or memory for which it takes no new work."""

    @property
    def open_backends(self) -> list[str]:
        """The backends whose work it takes now."""
        return [] if self.shortage else list(self.logins)

    @property
    def queues(self) -> list[str]:
        return [f"{backend}@{self.run}" if self.run else backend for backend in self.open_backends]


@dataclass(frozen=True)
class Tick:
    lost: list[str]
    """The tokens of leases that are no longer this worker's."""
    stops: dict[str, str]
    """The tokens of attempts that have been cancelled or steered, with the reason."""
    lanes: list[tuple[str, str]]
    """Lanes with work and no lander."""
    dismissed: bool
    """Whether it is being drained, or the run that it attends has ended or has another."""
    slots: int | None
    """The slots that `inspan scale` has asked it to have."""


def tick(holder: Leaseholder, info: WorkerInfo, leases: Iterable[Lease]) -> Tick:
    proofs = [lease.proof for lease in leases]
    data = holder.ledger.call(
        "tick",
        about=info.to_json(),
        backends=info.open_backends,
        run=info.run,
        slots=info.slots,
        leases=proofs,
        **holder.terms,
    )
    lanes = [(run, lane) for run, lane in data["lanes"]]
    return Tick(list(data["lost"]), dict(data["stops"]), lanes, data["dismissed"], data.get("slots"))


def sign_off(holder: Leaseholder) -> None:
    holder.ledger.call("sign_off", worker=holder.name)


def signals(worker: str) -> str:
    return key("signals", worker)


def living(ledger: Ledger) -> list[WorkerInfo]:
    return [WorkerInfo.from_dict(json.loads(about)) for about in ledger.call("workers")]


def drain(ledger: Ledger, worker: str) -> None:
    ledger.call("drain", worker=worker)


def resize(ledger: Ledger, worker: str, slots: int) -> None:
    ledger.call("resize", worker=worker, slots=slots)


def is_resizing(ledger: Ledger, worker: str) -> bool:
    return bool(ledger.redis.hexists(key("workers", "slots"), worker))


def pauses(ledger: Ledger) -> dict[str, float]:
    """Return the backends that are rate-limited, with the seconds that are left."""
    (seconds, _), ends = ledger.redis.pipeline().time().zrange(key("paused"), 0, -1, withscores=True).execute()
    return {name.decode(): end_ms / 1000 - seconds for name, end_ms in ends if end_ms / 1000 > seconds}


def is_full(ledger: Ledger) -> bool:
    """Whether Redis has reached its maxmemory, so that no attempt starts."""
    return bool(ledger.redis.hget(key("upkeep"), "full") == b"1")
