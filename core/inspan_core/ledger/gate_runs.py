"""A run's gate runs."""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Self

from inspan_core.ledger.lease import Lease, new_token
from inspan_core.ledger.ledger import Ledger, key
from inspan_core.run.gate import Gate
from inspan_core.run.gate_run import GateRun


@dataclass(frozen=True)
class PastGateRun:
    gate_run: GateRun
    is_clean: bool
    """Whether it ran in a clean checkout, and not in an agent's workspace."""

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        data = json.loads(text)
        return cls(GateRun.from_dict(data["gate_run"]), data["is_clean"])


@dataclass(frozen=True)
class GateRuns:
    """Those of the run that a lease is for."""

    lease: Lease

    def add_from_attempt(self, gate_run: GateRun, *, is_blamed: bool) -> None:
        """`is_blamed` says that the workstream goes back for it."""
        entry = PastGateRun(gate_run, is_clean=False).to_json()
        self.lease.write("record_gate_run", entry=entry, token=new_token(), is_blamed=is_blamed)

    def add_clean(self, gate_run: GateRun) -> None:
        entry = PastGateRun(gate_run, is_clean=True).to_json()
        subject = subject_of(gate_run.tree, gate_run.gate, gate_run.setup)
        self.lease.write("record_gate_run", entry=entry, token=new_token(), subject=subject)

    def find_clean(self, tree: str, gate: Gate, setup: str) -> GateRun | None:
        """Return the latest such run in a clean checkout."""
        ledger, run = self.lease.ledger, self.lease.run
        place = ledger.field(key("run", run, "gate_runs", "clean"), subject_of(tree, gate, setup))
        return _at(ledger, run, int(place)).gate_run if place else None


def blamed_gate_runs(ledger: Ledger, run: str) -> dict[str, list[PastGateRun]]:
    """Return, by workstream, the gate runs that it went back for."""
    found = {}
    for workstream, places in ledger.redis.hgetall(key("run", run, "gate_runs", "blamed")).items():
        found[workstream.decode()] = [_at(ledger, run, int(place)) for place in places.split()]
    return found


def subject_of(tree: str, gate: Gate, setup: str) -> str:
    return hashlib.sha256(json.dumps([tree, gate.to_stored(), setup]).encode()).hexdigest()


def _at(ledger: Ledger, run: str, place: int) -> PastGateRun:
    return PastGateRun.from_json(ledger.redis.lindex(key("run", run, "gate_runs"), place))
