"""Each backend's backlog, cap and totals, over all runs. lua/tally.lua counts them."""

from collections import defaultdict
from dataclasses import dataclass, field

from inspan_core.ledger.ledger import Ledger, key


@dataclass
class Tally:
    counts: dict[str, float] = field(default_factory=dict)
    cap: int | None = None
    """The most attempts that may run at once in the whole fleet."""
    trials_ready: int = 0
    trials_running: int = 0
    """Any worker takes trials. They count for the backend that last brought work to their branch."""

    @property
    def ready(self) -> int:
        return int(self.counts.get("ready", 0))

    @property
    def running(self) -> int:
        return int(self.counts.get("running", 0))

    @property
    def is_capped(self) -> bool:
        return self.cap is not None and self.running >= self.cap

    @property
    def demand(self) -> int:
        """How many slots could be at work now."""
        wanted = self.ready + self.running
        if self.cap is not None:
            wanted = max(min(wanted, self.cap), self.running)
        return wanted + self.trials_ready + self.trials_running


def tallies(ledger: Ledger) -> defaultdict[str, Tally]:
    counts, caps = ledger.redis.pipeline(transaction=False).hgetall(key("tally")).hgetall(key("caps")).execute()
    found: defaultdict[str, Tally] = defaultdict(Tally)
    for name, count in counts.items():
        backend, what = name.decode().split()
        found[backend].counts[what] = float(count)
    for backend, cap in caps.items():
        found[backend.decode()].cap = int(cap)
    for backend, trials in ledger.call("gate_backlog").items():
        found[backend].trials_ready, found[backend].trials_running = trials["ready"], trials["running"]
    return found


def set_cap(ledger: Ledger, backend: str, attempts: int | None) -> None:
    ledger.call("cap", backend=backend, attempts=attempts)
