"""A workstream with candidates, as users see it. In the ledger it only waits while they work."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from inspan_core.run.reason import Reason
from inspan_core.run.results import CandidateResult, WorkstreamResult

URGENT_FIRST = ("asking", "running", "ready")
SAME_FIELDS = {field.name for field in fields(CandidateResult)} & {field.name for field in fields(WorkstreamResult)}

Row = Mapping[str, Any]


def show_contest(workstream: WorkstreamResult, row: Row, rivals: Sequence[WorkstreamResult]) -> None:
    """`rivals` are the rows of its candidates, each read as if it were a workstream's."""
    for number, (rival, its_row) in enumerate(zip(rivals, row["candidates"], strict=True), 1):
        same = {name: getattr(rival, name) for name in SAME_FIELDS}
        model = its_row.get("model", json.loads(its_row.get("agent", "{}")).get("model")) or None
        is_chosen = row.get("winner") == str(number)
        workstream.candidates.append(CandidateResult(number=number, model=model, chosen=is_chosen, **same))
        workstream.incidents += [f"candidate {number}: {text}" for text in rival.incidents]
        workstream.incident_codes += rival.incident_codes
        workstream.attempts += rival.attempts
    workstream.why_chosen = row.get("why_chosen")
    workstream.started_at = min(filter(None, [it.started_at for it in (workstream, *rivals)]), default=None)
    if shown := stand_in(row):
        workstream.kept_commit = shown["work"]
    at_work = [rival for state in URGENT_FIRST for rival in rivals if rival.state == state]
    if workstream.state == "waiting" and at_work:
        _show_as_busy(workstream, at_work[0], rivals)


def stand_in(row: Row) -> Row | None:
    """Until a workstream has work of its own, that of a candidate counts as its kept work."""
    if "work" in row or "commit" in row or "winner" in row:
        return None
    with_work = [candidate for candidate in row.get("candidates", ()) if "work" in candidate]
    return min(with_work, key=lambda candidate: candidate["state"] != "done", default=None)


def other_work(row: Row) -> list[Row]:
    """Return the candidates with work besides the workstream's kept work. Once it has landed, they have only lost."""
    if row["state"] == "done" or "commit" in row or "commits" in row:
        return []
    kept = (stand_in(row) or row).get("work")
    others = [rival for number, rival in enumerate(row.get("candidates", ()), 1) if row.get("winner") != str(number)]
    return [rival for rival in others if rival.get("work", kept) != kept]


def _show_as_busy(workstream: WorkstreamResult, first: WorkstreamResult, rivals: Sequence[WorkstreamResult]) -> None:
    workstream.state, workstream.backend, workstream.worker = first.state, first.backend, first.worker
    workstream.reason = workstream.reason_code = None
    if first.state != "running" and first.reason and first.reason_code:
        workstream.explain(Reason(first.reason_code, first.reason))
    counts = Counter(rival.state for rival in rivals)
    workstream.doing = "its candidates: " + ", ".join(f"{count} {state}" for state, count in counts.items())
