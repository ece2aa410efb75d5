"""A fleet whose workers have different versions. Each leaves what it cannot read to a newer one."""

from dataclasses import asdict
from functools import cache
from typing import NoReturn

from inspan_core.ledger.lease import Lease
from inspan_core.run.reason import Reason
from inspan_core.run.record import UnknownField

DECLINES = {"ws": "decline_claim", "trial": "decline_trial", "branch": "decline_batch"}


class Declined(Exception):
    """This worker has given work back, and will not be offered it again while it cannot do it."""


@cache
def version() -> str:
    from importlib import metadata  # which is slow to import

    return metadata.version("inspan")


def decline(lease: Lease, unknown: UnknownField) -> NoReturn:
    """Give back the workstream, trial or batch that a lease is for."""
    lacking = f"{lease.holder.name} has version {version()}, which does not know `{unknown.name}`"
    reason = Reason("needs_newer_worker", f"it waits for a newer worker: {lacking}")
    lease.call(DECLINES[lease.kind], reason=asdict(reason))
    raise Declined(f"Leaving work of the run {lease.run} to a newer worker: {lacking}") from None
