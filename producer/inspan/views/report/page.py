"""A report as one page, with no script and nothing to fetch."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from inspan.views import scorecard, text
from inspan.views.report import terminal
from inspan.views.report.report import Report
from inspan_core.ledger.history import PastAttempt
from inspan_core.run.candidates import workstream_of_candidate


def render(report: Report) -> str:
    result = report.result
    span_s = max(report.at - result.created_at, 0.001)

    def place(began_at: float, ended_at: float | None) -> str:
        left, width = began_at - result.created_at, (ended_at or report.at) - began_at
        return f"left: {left / span_s:.3%}; width: {width / span_s:.3%}"

    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"duration": _duration, "dollars": text.dollars, "size": terminal.size, "cost": terminal.cost}
    attempts: dict[str, list[PastAttempt]] = {}
    for attempt in report.attempts:
        attempts.setdefault(workstream_of_candidate(attempt.workstream), []).append(attempt)
    return templates.get_template("page.html").render(
        report=report,
        result=result,
        span_s=span_s,
        began=time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(result.created_at)),
        states=Counter(workstream.state for workstream in result.workstreams).most_common(),
        timeline=timeline(report.attempts),
        critical=[workstream.id for workstream in report.critical_path],
        attempts=attempts,
        place=place,
        scorecard=scorecard,
    )


def timeline(attempts: Sequence[PastAttempt]) -> dict[str, list[list[PastAttempt]]]:
    """Lay each worker's attempts, which come in the order of their starts, on as few tracks as will hold them."""
    workers: dict[str, list[list[PastAttempt]]] = {}
    for attempt in attempts:
        tracks = workers.setdefault(attempt.worker, [])
        free = next((track for track in tracks if (track[-1].ended_at or math.inf) <= attempt.began_at), None)
        if free:
            free.append(attempt)
        else:
            tracks.append([attempt])
    return workers


def _duration(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 10 else text.duration(seconds)


def _as_text(value: Any) -> Any:
    """Escaping is Jinja's. This takes out colour codes, and the marks that reverse the direction of text."""
    return text.plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value
