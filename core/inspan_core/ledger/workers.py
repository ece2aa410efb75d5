"""The workers in the ledger: who is there, and the heartbeat that each sends."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from inspan_core.ledger.lease import Lease, Leaseholder
from inspan_core.ledger.ledger import Ledger, key
from inspan_core.ledger.pauses import refusals
from inspan_core.run.reason import Reason
from inspan_core.run.worker_info import WorkerInfo

TASK = "inspan.attempt"
BROKER_PREFIX = key("celery", "")


@dataclass(frozen=True)
class Orders:
    """The ledger's answer to a heartbeat."""

    lost: list[str]
    """The tokens of leases that are no longer this worker's."""
    stops: dict[str, Reason]
    """The tokens of attempts that have been cancelled or steered, and of trials that have been dropped."""
    branches: list[tuple[str, int]]
    """Branches with work to land, each by its run and its number."""
    has_trial: bool
    """Whether a trial waits that this worker could take."""
    is_dismissed: bool
    """Whether it is being drained, or the run whose own worker it is has ended or has another."""
    slots: int | None
    """The slots that `inspan scale` has asked it to have."""
    alive_until: int
    was_alive_until: int
    """What the last heartbeat answered as `alive_until`, unless Redis has lost that write."""


def send_heartbeat(holder: Leaseholder, info: WorkerInfo, leases: Iterable[Lease]) -> Orders:
    reply = holder.call(
        "heartbeat",
        info=info.to_json(),
        backends=info.open_backends,
        run=info.run,
        slots=info.slots,
        has_room=not info.shortage,
        leases=[lease.proof for lease in leases],
    )
    return Orders(
        lost=list(reply["lost"]),
        stops={token: Reason(**reason) for token, reason in dict(reply["stops"]).items()},
        branches=[(run, int(number)) for run, number in reply["branches"]],
        has_trial=reply.get("has_trial", False),
        is_dismissed=reply["is_dismissed"],
        slots=reply.get("slots"),
        alive_until=reply["alive_until"],
        was_alive_until=reply["was_alive_until"],
    )


def sign_off(holder: Leaseholder) -> None:
    holder.ledger.call("sign_off", worker=holder.name)


def bury(ledger: Ledger, worker: str) -> None:
    """End the leases of a worker whose process is known to be dead."""
    ledger.call("bury", worker=worker)


def signals(worker: str) -> str:
    return key("signals", worker)


def living(ledger: Ledger) -> list[WorkerInfo]:
    found = [WorkerInfo.from_json(info) for info in ledger.call("workers")]
    refused = refusals(ledger) if found else {}
    return [replace(worker, refusals=refused.get(worker.name, {})) for worker in found]


def drain(ledger: Ledger, worker: str) -> None:
    ledger.call("drain", worker=worker)


def resize(ledger: Ledger, worker: str, slots: int) -> None:
    ledger.call("resize", worker=worker, slots=slots)


def is_resizing(ledger: Ledger, worker: str) -> bool:
    return bool(ledger.redis.hexists(key("workers", "slots"), worker))


def is_full(ledger: Ledger) -> bool:
    """Whether Redis has reached its maxmemory, so that no attempt starts."""
    return ledger.field(key("upkeep"), "full") == "1"
