"""The gates that a branch is held to."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from inspan_core.job.spec import Spec
from inspan_core.ledger.ledger import Ledger, key
from inspan_core.run.gate import Gate

READ_AT_ONCE = 500
FIELDS_OF_GATES = {"verify", "planned_verify", "dir", "job_verify", "job_dir", "repo", "expect"}
"""Only these are read, so that a sibling with a field for a newer worker stops no other work."""


def branch_gates(ledger: Ledger, run: str, branch_number: int) -> list[Gate]:
    """Return those of all workstreams that may land on it, whatever their state, unless they are dropped."""
    return _branch_gates(ledger, run, branch_number, ledger.field(key("run", run), "revision"))


def branch_tasks(ledger: Ledger, run: str, branch_number: int) -> Iterator[str]:
    return (fields["task"] for fields in _specs(ledger, run, branch_number))


@lru_cache(8)
def _branch_gates(ledger: Ledger, run: str, branch_number: int, revision: str) -> list[Gate]:
    """A worker reads them again only when the run has changed."""
    gates: dict[Gate, None] = {}
    for fields in _specs(ledger, run, branch_number):
        spec = Spec.model_construct(**{name: fields[name] for name in FIELDS_OF_GATES & fields.keys()})
        gates |= dict.fromkeys(spec.gates if spec.may_land else [])
    return list(gates)


def _specs(ledger: Ledger, run: str, branch_number: int) -> Iterator[dict[str, Any]]:
    for start in range(0, ledger.redis.llen(key("run", run, "ids")), READ_AT_ONCE):
        pipeline = ledger.redis.pipeline(transaction=False)
        for name in ledger.redis.lrange(key("run", run, "ids"), start, start + READ_AT_ONCE - 1):
            pipeline.hmget(key("run", run, "ws", name.decode()), "branch", "spec", "state")
        for branch, stored, state in pipeline.execute():
            if branch and int(branch) == branch_number and state != b"dropped":
                yield json.loads(stored)
