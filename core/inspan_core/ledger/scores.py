"""The scorecard of one run, or of several."""

from collections.abc import Iterable

from inspan_core.ledger.ledger import Ledger
from inspan_core.run.backend_score import BackendScore


def scorecard(ledger: Ledger, runs: Iterable[str]) -> list[BackendScore]:
    scores: dict[tuple[str, str], BackendScore] = {}
    for run in runs:
        for counts in dict(ledger.call("scores", run=run)).values():
            who = counts.pop("backend"), counts.pop("model")
            score = scores.setdefault(who, BackendScore(*who))
            for name, amount in counts.items():
                setattr(score, name, round(getattr(score, name) + amount, 6))
    return [scores[who] for who in sorted(scores)]
