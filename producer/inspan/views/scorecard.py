"""How each backend and model has done, with the counts behind each share."""

from collections.abc import Sequence

from inspan.views.text import columns, dollars, duration, one_line
from inspan_core.run.backend_score import BackendScore

HEADINGS = ("BACKEND", "MODEL", "GREEN AT FIRST TRY", "LANDED", "WINS", "COST EACH", "TIME EACH")


def table(scores: Sequence[BackendScore]) -> str:
    return columns([HEADINGS, *map(row, scores)])


def row(score: BackendScore) -> tuple[str, ...]:
    """Cost and time are the means of those that landed."""
    cost = dollars(score.priced_usd / score.priced) if score.priced else "-"
    if 0 < score.priced < score.landed:
        cost += f" ({score.priced} known)"
    return (
        score.backend,
        one_line(score.model) or "default",
        _share(score.green_at_once, score.tried),
        _share(score.landed, score.tried),
        _share(score.wins, score.contests),
        cost,
        duration(score.landed_s / score.landed) if score.landed else "-",
    )


def _share(count: int, total: int) -> str:
    return f"{count / total:.0%} ({count}/{total})" if total else "-"
