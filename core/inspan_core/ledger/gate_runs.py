"""A run's gate runs."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal, Self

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

    def add_from_trial(self, gate_run: GateRun) -> None:
        self.lease.write(
            "record_gate_run",
            entry=PastGateRun(gate_run, is_clean=True).to_json(),
            token=new_token(),
            subject=_subject(gate_run.tree, gate_run.gate, gate_run.setup),
            gate=gate_run.gate.to_stored(),
            result="green" if gate_run.is_green else "red",
            seconds=gate_run.seconds if gate_run.status in ("green", "red") else None,
        )

    def known(self, result: Literal["green", "red"], tree: str, gates: Sequence[Gate], setup: str) -> list[Gate]:
        """Return the gates that have had this result on a tree, in a trial. A retry forgets the red ones."""
        subjects = [_subject(tree, gate, setup) for gate in gates]
        places = self.lease.ledger.redis.hmget(key("run", self.lease.run, "gate_runs", result), subjects)
        return [gate for gate, place in zip(gates, places, strict=True) if place]

    def last_on(self, tree: str, gate: Gate, setup: str) -> GateRun | None:
        """Return a trial's run of a gate on a tree: a green one, if there has been any."""
        for result in ("green", "red"):
            place = self.lease.ledger.field(
                key("run", self.lease.run, "gate_runs", result), _subject(tree, gate, setup)
            )
            if place:
                return self.at(int(place))
        return None

    def at(self, place: int) -> GateRun:
        return _at(self.lease.ledger, self.lease.run, place).gate_run

    def green_s(self, gate: Gate) -> float | None:
        """Return the longest time that a gate has been green in."""
        seconds = self.lease.ledger.field(
            key("run", self.lease.run, "gate_runs", "seconds"), f"green {gate.to_stored()}"
        )
        return float(seconds) if seconds else None

    def ask_for_slot(self, *, is_careful: bool = False) -> bool:
        """Return whether a workstream's attempt may run its gates now. It has the slot until it ends.

        One that `is_careful` has no other gate run of its job beside it.
        """
        return "is_granted" in self.lease.write("ask_for_gate_slot", is_careful=is_careful)


def blamed_gate_runs(ledger: Ledger, run: str) -> dict[str, list[PastGateRun]]:
    """Return, by workstream, the gate runs that it went back for, and those that flaked with its work."""
    found = {}
    for workstream, places in ledger.redis.hgetall(key("run", run, "gate_runs", "blamed")).items():
        found[workstream.decode()] = [_at(ledger, run, int(place)) for place in places.split()]
    return found


def _subject(tree: str, gate: Gate, setup: str) -> str:
    return hashlib.sha256(json.dumps([tree, gate.to_stored(), setup]).encode()).hexdigest()


def _at(ledger: Ledger, run: str, place: int) -> PastGateRun:
    return PastGateRun.from_json(ledger.redis.lindex(key("run", run, "gate_runs"), place))
