"""The fleet's runs at a glance. Listing one takes no longer for its having many workstreams."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from inspan_core.ledger.ledger import Ledger
from inspan_core.ledger.stored_run import ALL_RUNS
from inspan_core.run.run_summary import RunSummary
from inspan_core.run.source import Source
from inspan_core.urls import without_password

RUNS_AT_ONCE = 50


@dataclass(frozen=True)
class ListedRun:
    summary: RunSummary
    sources: list[Source]
    submitted_in: str
    """The repository that it was submitted from, or else the folder. Empty for a run of 0.1."""
    submitted_on: str
    """The host of that."""

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        sources = [Source.from_dict(source) for source in row["sources"]]
        known_cost_usd = round(float(row.get("cost", 0)), 6)
        summary = RunSummary(
            run=row["id"],
            state=row["state"],
            counts={state: count for state, count in sorted(row["counts"].items()) if count},
            repos=[without_password(source.location) for source in sources],
            job_file=row.get("job_file"),
            title=row["title"],
            cost_usd=known_cost_usd if "ended" in row and "priced" in row else None,
            known_cost_usd=known_cost_usd,
            created_at=int(row["created"]) / 1000,
            changed_at=row["changed"] / 1000,
            ended_at=int(row["ended"]) / 1000 if "ended" in row else None,
        )
        return cls(summary, sources, row.get("submitted_in", ""), row.get("submitted_on", ""))


def list_runs(ledger: Ledger) -> Iterator[ListedRun]:
    """Yield the runs, first the one that was started or changed last."""
    runs = [name.decode() for name in ledger.redis.zrevrange(ALL_RUNS, 0, -1)]
    for start in range(0, len(runs), RUNS_AT_ONCE):
        yield from map(ListedRun.of, ledger.call("list_runs", runs=runs[start : start + RUNS_AT_ONCE]))
