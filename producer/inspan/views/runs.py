"""The list of runs."""

import time
from collections.abc import Sequence
from pathlib import Path

from inspan.views.text import columns, dollars, few, one_line
from inspan_core.run.run_summary import RunSummary

HEADINGS = ("RUN", "DATE", "REPOSITORY", "JOB", "RESULT", "COST")
MOST_REPOSITORIES = 2


def table(runs: Sequence[RunSummary]) -> str:
    return columns([HEADINGS, *map(_row, runs)])


def _row(run: RunSummary) -> tuple[str, ...]:
    date = time.strftime("%Y-%m-%d %H:%M", time.localtime(run.changed_at))
    repositories = few([_from_home(repo) for repo in run.repos], MOST_REPOSITORIES) or "none"
    job = _job_file(run.job_file, run.repos) if run.job_file else run.title
    result = f"{run.state}, {run.counts.get('done', 0)}/{sum(run.counts.values())}"
    return run.run, date, one_line(repositories), one_line(job), result, _cost(run)


def _job_file(path: str, repos: Sequence[str]) -> str:
    if len(repos) == 1 and path.startswith(f"{repos[0]}/"):
        return path.removeprefix(f"{repos[0]}/")
    return _from_home(path)


def _from_home(path: str) -> str:
    home = f"{Path.home()}/"
    return f"~/{path.removeprefix(home)}" if path.startswith(home) else path


def _cost(run: RunSummary) -> str:
    if run.cost_usd is None and run.known_cost_usd:
        return f"at least {dollars(run.known_cost_usd)}"
    return dollars(run.cost_usd)
