"""A report for the terminal."""

import textwrap

from inspan.views import scorecard, summary
from inspan.views.report.patch import Patch
from inspan.views.report.report import Report, Spending
from inspan.views.report.review import Concern
from inspan.views.text import columns, counted, dollars, duration, one_line

MOST_TO_REVIEW = 10


def render(report: Report) -> str:
    """It is what the end of `inspan run` says, with more sections before the next steps."""
    lines = summary.outcome(report.result)
    if review := report.review[:MOST_TO_REVIEW]:
        lines += ["\nReview first:", columns(_to_review(concern, report) for concern in review)]
    if spending := report.spending:
        lines += ["\nCost:", columns(_spent(backend, spent) for backend, spent in spending.items())]
    if report.scorecard:
        lines += ["\nScorecard:", textwrap.indent(scorecard.table(report.scorecard), "  ")]
    if len(path := report.critical_path) > 1:
        links = (f"{link.id} ({duration((link.ended_at or report.at) - (link.started_at or 0))})" for link in path)
        lines.append(f"\nCritical path: {' > '.join(links)}")
    return "\n".join([*lines, *summary.next_steps(report.result)])


def _to_review(concern: Concern, report: Report) -> tuple[str, ...]:
    return f"  {concern.workstream}", size(report.changes[concern.workstream]), one_line("; ".join(concern.reasons))


def _spent(backend: str, spending: Spending) -> tuple[str, ...]:
    return f"  {backend}", cost(spending), f"{spending.tokens:,} tokens", counted(spending.attempts, "attempt")


def size(change: Patch) -> str:
    return f"{counted(len(change.lines), 'file')}, +{change.added} -{change.removed}" if change.lines else ""


def cost(spending: Spending) -> str:
    if spending.is_whole:
        return dollars(spending.known_cost_usd)
    return f"at least {dollars(spending.known_cost_usd)}" if spending.known_cost_usd else "unknown"
