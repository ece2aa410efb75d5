"""The workstreams whose gates a branch is held to."""

from functools import lru_cache

from inspan_core.job.spec import Spec
from inspan_core.ledger.ledger import Ledger, key

READ_AT_ONCE = 500


def gated_specs(ledger: Ledger, run: str, branch_number: int) -> list[Spec]:
    """Return those that may land on the branch and have a gate, whatever their state."""
    return _gated_specs(ledger, run, branch_number, ledger.redis.llen(key("run", run, "ids")))


@lru_cache(8)
def _gated_specs(ledger: Ledger, run: str, branch_number: int, count: int) -> list[Spec]:
    """A run only ever gains workstreams, so a worker reads them again only when there are more."""
    specs = []
    for start in range(0, count, READ_AT_ONCE):
        pipeline = ledger.redis.pipeline(transaction=False)
        for name in ledger.redis.lrange(key("run", run, "ids"), start, start + READ_AT_ONCE - 1):
            pipeline.hmget(key("run", run, "ws", name.decode()), "branch", "spec")
        for branch, stored in pipeline.execute():
            if branch and int(branch) == branch_number:
                specs.append(Spec.from_stored(stored.decode()))
    return [spec for spec in specs if spec.may_land and spec.gates]
