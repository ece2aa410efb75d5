"""What a run has to tell the person who reads it in the morning."""

import time
from dataclasses import asdict, dataclass
from typing import Any, Self

from inspan.run import Run
from inspan.views.report.patch import Patch
from inspan.views.report.review import Concern, to_review
from inspan_core.ledger.gate_runs import PastGateRun, blamed_gate_runs
from inspan_core.ledger.history import History, PastAttempt
from inspan_core.ledger.scores import scorecard
from inspan_core.run.backend_score import BackendScore
from inspan_core.run.results import RunResult, WorkstreamResult


@dataclass(frozen=True)
class Spending:
    attempts: int
    tokens: int
    known_cost_usd: float
    is_whole: bool
    """False where the cost of some attempt is unknown, or its worker was lost and may not have told all."""


@dataclass(frozen=True)
class Report:
    result: RunResult
    at: float
    """When the run ended, or else now."""
    attempts: list[PastAttempt]
    changes: dict[str, Patch]
    red_gates: dict[str, list[PastGateRun]]
    scorecard: list[BackendScore]

    @classmethod
    def of(cls, run: Run) -> Self:
        result, attempts = run.status(), History.of(run.record.ledger, run.id)
        changed = [workstream.id for workstream in result.workstreams if workstream.commit or workstream.kept_commit]
        changes = {workstream: Patch.of(run, workstream) for workstream in changed}
        at = result.ended_at or max([time.time(), *(attempt.ended_at or attempt.began_at for attempt in attempts)])
        ledger = run.record.ledger
        return cls(result, at, attempts, changes, blamed_gate_runs(ledger, run.id), scorecard(ledger, [run.id]))

    @property
    def review(self) -> list[Concern]:
        return to_review(self.result, self.changes, self.red_gates)

    @property
    def critical_path(self) -> list[WorkstreamResult]:
        """The chain of needs that ended last. Only speeding it up would have ended the run sooner."""
        started = {workstream.id: workstream for workstream in self.result.workstreams if workstream.started_at}
        path: list[WorkstreamResult] = []
        choices = list(started.values())
        while choices:
            path.insert(0, max(choices, key=lambda choice: (choice.ended_at or self.at, len(choice.needs))))
            choices = [started[need] for need in path[0].needs if need in started]
        return path

    @property
    def spending(self) -> dict[str, Spending]:
        """By backend, of the attempts that have ended."""
        ended: dict[str, list[PastAttempt]] = {}
        for attempt in self.attempts:
            if attempt.outcome:
                ended.setdefault(attempt.backend, []).append(attempt)
        return {
            backend: Spending(
                len(attempts),
                sum(attempt.tokens for attempt in attempts),
                round(sum(attempt.cost_usd or 0 for attempt in attempts), 6),
                all(attempt.cost_usd is not None and attempt.outcome != "lost" for attempt in attempts),
            )
            for backend, attempts in ended.items()
        }

    def to_dict(self) -> dict[str, Any]:
        return self.result.to_dict() | {
            "review": [asdict(concern) for concern in self.review],
            "critical_path": [workstream.id for workstream in self.critical_path],
            "spending": {backend: asdict(spending) for backend, spending in self.spending.items()},
            "scorecard": list(map(asdict, self.scorecard)),
            "attempts": [asdict(attempt) for attempt in self.attempts],
        }
