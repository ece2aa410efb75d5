"""The fleet's Prometheus metrics. They are counted in the ledger, so one scrape covers every worker, dead or alive."""

from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from inspan_core.ledger import workers
from inspan_core.ledger.history import ENDINGS
from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.pauses import longest_pauses_s
from inspan_core.ledger.tally import Tally, tallies
from inspan_worker import backends

BUCKETS = 16
"""1, 2, 4 ... seconds, up to nine hours."""


def exposition(ledger: Ledger) -> bytes:
    return generate_latest(_Fleet(ledger))


class _Fleet(Collector):
    def __init__(self, ledger: Ledger) -> None:
        self._workers, self._pauses, counted = workers.living(ledger), longest_pauses_s(ledger), tallies(ledger)
        # An autoscaler takes a missing series for an error, so an unused backend has its zeros.
        names = {*backends.BUILT_IN, *counted}.union(*(worker.logins for worker in self._workers))
        self._tallies = {name: counted[name] for name in sorted(names)}

    def collect(self) -> Iterator[Metric]:
        yield self._gauge("ready", "Workstreams that wait for a slot.", lambda _, tally: tally.ready)
        yield self._gauge("running", "Attempts that are running.", lambda _, tally: tally.running)
        yield self._gauge("gate_runs_ready", "Trials that wait for a worker.", lambda _, tally: tally.trials_ready)
        yield self._gauge("gate_runs_running", "Trials that are running.", lambda _, tally: tally.trials_running)
        yield self._gauge(
            "demand", "Ready plus running work, up to the cap; and trials.", lambda _, tally: tally.demand
        )
        yield self._gauge("cap", "The most attempts that may run at once.", lambda _, tally: tally.cap)
        yield self._gauge("workers", "Workers that take work.", lambda name, _: len(self._slots(name)))
        yield self._gauge("unhealthy_workers", "Workers whose machine has no room.", lambda name, _: self._short(name))
        yield self._gauge("slots", "The slots of those workers.", lambda name, _: sum(self._slots(name)))
        yield self._gauge(
            "paused_seconds", "What is left of the longest pause.", lambda name, _: self._pauses.get(name, 0)
        )
        yield self._gauge(
            "unpriced_calls", "Model calls of unknown cost.", lambda _, tally: tally.counts.get("unpriced", 0)
        )
        # Not a counter: an SDK's total can correct an estimate downwards, which Prometheus would take for a reset.
        yield self._gauge("cost_usd", "The known cost so far.", lambda _, tally: tally.counts.get("cost", 0))

        tokens = CounterMetricFamily("inspan_tokens", "Input and output tokens.", labels=["backend"])
        attempts = CounterMetricFamily("inspan_attempts", "Attempts that have ended.", labels=["backend", "outcome"])
        waits = HistogramMetricFamily("inspan_wait_seconds", "From ready to started.", labels=["backend"])
        runs = HistogramMetricFamily("inspan_run_seconds", "From an attempt's start to its end.", labels=["backend"])
        for name, tally in self._tallies.items():
            tokens.add_metric([name], tally.counts.get("tokens", 0))
            for outcome in ENDINGS:
                attempts.add_metric([name, outcome], tally.counts.get(f"outcome:{outcome}", 0))
            waits.add_metric([name], _buckets(tally.counts, "wait"), tally.counts.get("wait_s", 0))
            runs.add_metric([name], _buckets(tally.counts, "run"), tally.counts.get("run_s", 0))
        yield from (tokens, attempts, waits, runs)

    def _gauge(self, name: str, meaning: str, read: Callable[[str, Tally], float | None]) -> Metric:
        gauge = GaugeMetricFamily(f"inspan_{name}", meaning, labels=["backend"])
        for backend, tally in self._tallies.items():
            if (value := read(backend, tally)) is not None:
                gauge.add_metric([backend], value)
        return gauge

    def _short(self, backend: str) -> int:
        return sum(backend in worker.logins for worker in self._workers if worker.shortage)

    def _slots(self, backend: str) -> list[int]:
        return [worker.slots for worker in self._workers if backend in worker.open_backends]


def _buckets(counts: Mapping[str, float], what: str) -> list[tuple[str, float]]:
    below = accumulate(counts.get(f"{what}:{power}", 0) for power in range(BUCKETS))
    total = sum(count for name, count in counts.items() if name.startswith(f"{what}:"))
    return [*((f"{2**power}.0", count) for power, count in enumerate(below)), ("+Inf", total)]
