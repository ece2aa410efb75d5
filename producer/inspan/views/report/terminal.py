"""A report for the terminal."""

from inspan.views import summary
from inspan.views.report.change import Change
from inspan.views.report.report import Report, Spending
from inspan.views.text import columns, counted, dollars, duration, one_line

MOST_TO_REVIEW = 10


def render(report: Report) -> str:
    """It is what the end of `inspan run` says, with three more sections before the next steps."""
    lines = summary.outcome(report.result)
    if review := report.review[:MOST_TO_REVIEW]:
        rows = [(f"  {it.workstream}", size(report.changes[it.workstream]), "; ".join(it.reasons)) for it in review]
        lines += ["\nReview first:", columns((name, change, one_line(why)) for name, change, why in rows)]
    if spending := report.spending:
        lines += ["\nCost:", columns(_spent(backend, it) for backend, it in spending.items())]
    if (path := report.critical_path)[1:]:
        links = (f"{it.id} ({duration((it.ended_at or report.at) - (it.started_at or 0))})" for it in path)
        lines.append(f"\nCritical path: {' > '.join(links)}")
    return "\n".join([*lines, *summary.next_steps(report.result)])


def _spent(backend: str, spending: Spending) -> tuple[str, ...]:
    return f"  {backend}", cost(spending), f"{spending.tokens:,} tokens", counted(spending.attempts, "attempt")


def size(change: Change) -> str:
    return f"{counted(len(change.lines), 'file')}, +{change.added} -{change.removed}" if change.lines else ""


def cost(spending: Spending) -> str:
    if spending.is_whole:
        return dollars(spending.known_cost_usd)
    return f"at least {dollars(spending.known_cost_usd)}" if spending.known_cost_usd else "unknown"
