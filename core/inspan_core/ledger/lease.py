"""The right to run one workstream or one trial, or to land on one branch. Each write shows the lease's token."""

import secrets
from dataclasses import dataclass, field
from typing import Any, Literal

from inspan_core.ledger.ledger import Ledger


class LeaseLost(Exception):
    """The ledger has given this work to another worker, and takes no more writes from this one."""


@dataclass(frozen=True)
class Leaseholder:
    """A worker, as the one who asks for leases."""

    ledger: Ledger
    name: str
    lease_s: float

    def call(self, operation: str, **arguments: Any) -> Any:
        """Run an operation that grants or renews leases."""
        return self.ledger.call(operation, worker=self.name, lease_ms=round(self.lease_s * 1000), **arguments)


def new_token() -> str:
    """Random, because a counter can repeat after Redis has lost its last writes."""
    return secrets.token_hex(12)


@dataclass(frozen=True)
class Lease:
    holder: Leaseholder
    run: str
    kind: Literal["ws", "trial", "branch"]
    id: str
    """The workstream's id, or the number of the trial or branch."""
    token: str = field(default_factory=new_token)

    @property
    def ledger(self) -> Ledger:
        return self.holder.ledger

    @property
    def proof(self) -> dict[str, str]:
        return {"run": self.run, "kind": self.kind, "id": self.id, "token": self.token}

    def call(self, operation: str, *binary: bytes, **arguments: Any) -> Any:
        """Run an operation for which False is an answer like any other."""
        return self.ledger.call(operation, *binary, lease=self.proof, **arguments)

    def write(self, operation: str, *binary: bytes, **arguments: Any) -> Any:
        reply = self.call(operation, *binary, **arguments)
        if reply is False:
            raise LeaseLost
        return reply
