"""Which landed work a person should read first: where a green gate proves the least."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from inspan.views.report.patch import Patch
from inspan.views.text import few
from inspan_core.ledger.gate_runs import PastGateRun
from inspan_core.run.results import RunResult, WorkstreamResult

TESTS = re.compile(r"(^|[/._-])(tests?|specs?)([/._-]|$)")
BUILD = re.compile(
    r"(^|/)(\.github/|\.ci/|\.gitlab-ci|Makefile$|conftest\.py$|pyproject\.toml$|package\.json$|(tox|pytest)\.ini$)"
)
LARGE_LINES = 400


@dataclass(frozen=True)
class Concern:
    workstream: str
    reasons: list[str]


def to_review(
    result: RunResult, changes: Mapping[str, Patch], reds: Mapping[str, Sequence[PastGateRun]]
) -> list[Concern]:
    """Return all that has landed, the most doubtful first; among equals, the largest."""
    weighed = []
    for workstream in result.workstreams:
        if not workstream.commit:
            continue
        change = changes[workstream.id]
        doubts = list(_doubts(workstream, change, len(reds.get(workstream.id, ()))))
        rank = sum(weight for weight, _ in doubts), change.added + change.removed
        weighed.append((rank, Concern(workstream.id, [reason for _, reason in doubts])))
    return [concern for _, concern in sorted(weighed, key=lambda ranked: ranked[0], reverse=True)]


def _doubts(workstream: WorkstreamResult, change: Patch, reds: int) -> Iterator[tuple[int, str]]:
    if workstream.changed_checks:
        yield 16, f"it changed checks, with a second agent's approval ({few(workstream.changed_checks, 3)})"
    others = {name: lines for name, lines in change.lines.items() if name not in workstream.changed_checks}
    if tests := [name for name, (_, removed) in others.items() if removed and TESTS.search(name)]:
        yield 8, f"it changed or removed existing tests ({few(tests, 3)})"
    if build := [name for name in others if BUILD.search(name)]:
        yield 8, f"it changed how the code is built or checked ({few(build, 3)})"
    if not workstream.verified:
        yield 4, "no gate checked it"
    if "question_lapsed" in workstream.incident_codes:
        yield 4, "it guessed the answer to its own question"
    if "flaky" in workstream.incident_codes:
        yield 4, "its gate was red once, and then green with the same work"
        reds -= workstream.incident_codes.count("flaky")
    if "conflict" in workstream.incident_codes:
        yield 2, "it resolved a conflict"
    if workstream.merged_by_rule:
        yield 1, f"a rule merged it with other work ({few(workstream.merged_by_rule, 3)})"
    if change.added + change.removed >= LARGE_LINES:
        yield 2, "it is large"
    if reds > 0:
        yield 1, f"its gate was red {'once' if reds == 1 else f'{reds} times'}"
