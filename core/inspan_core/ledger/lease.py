"""The right to work on one workstream, or to land on one branch. Each write shows the lease's token."""

import secrets
from dataclasses import dataclass, field
from typing import Any, Literal

from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.stored_run import StoredRun


class LeaseLost(Exception):
    """The ledger has given this work to another worker, and takes no more writes from this one."""


@dataclass(frozen=True)
class Leaseholder:
    """Who asks for leases."""

    ledger: Ledger
    name: str
    lease_s: float

    @property
    def terms(self) -> dict[str, Any]:
        return {"worker": self.name, "lease_ms": round(self.lease_s * 1000)}


def new_token() -> str:
    """Random, because a counter can repeat after Redis has lost its last writes."""
    return secrets.token_hex(12)


@dataclass(frozen=True)
class Lease:
    holder: Leaseholder
    run: str
    kind: Literal["ws", "lane"]
    id: str
    token: str = field(default_factory=new_token)

    @property
    def record(self) -> StoredRun:
        return StoredRun(self.holder.ledger, self.run)

    @property
    def proof(self) -> dict[str, str]:
        return {"run": self.run, "kind": self.kind, "id": self.id, "token": self.token}

    def call(self, operation: str, *binary: bytes, **arguments: Any) -> Any:
        return self.holder.ledger.call(operation, *binary, lease=self.proof, **arguments)

    def write(self, operation: str, *binary: bytes, **arguments: Any) -> Any:
        if (reply := self.call(operation, *binary, **arguments)) is False:
            raise LeaseLost
        return reply
