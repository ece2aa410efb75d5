"""A run at one moment. Every command, view and result reads a run through this."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self, cast

from inspan_core.ledger.contest_view import other_work, show_contest, stand_in
from inspan_core.run.branch import Branch
from inspan_core.run.reason import Reason, ReasonCode
from inspan_core.run.results import ENDED, BranchResult, RunResult, WorkstreamResult
from inspan_core.run.run_settings import RunSettings
from inspan_core.urls import without_password

MOST_NEEDS_NAMED = 5

Row = Mapping[str, Any]


@dataclass(frozen=True)
class BranchView:
    number: int
    branch: Branch
    head: str | None
    """As workers know it, before any signing. None while nothing has landed."""
    result: BranchResult


@dataclass(frozen=True)
class WorkView:
    """Where a workstream's commits are, before any signing."""

    branch: BranchView
    landed: str | None
    """The last of its commits, unless it has been dropped."""
    commits: list[str]
    """All that it has ever landed, the oldest first."""
    kept: str | None
    start: str | None
    """What `kept` is compared with."""
    is_fetched: bool
    """Whether `inspan fetch` has put `kept` in a repository of the user's."""


@dataclass(frozen=True)
class RunView:
    result: RunResult
    branches: list[BranchView]
    work: dict[str, WorkView]
    """By workstream, for those that have a repository; and by candidate, for the work of which none has landed."""
    settings: RunSettings
    push: bool
    pr: str
    """Empty, `ready` or `draft`."""
    choices: dict[str, str]
    """Of model and agent binary, for the ready workstreams that have one."""
    cursor: str
    """The last change of state that it reflects."""

    @classmethod
    def of(cls, run_id: str, reply: Row, signed: Mapping[str, str]) -> Self:
        """`reply` is that of the operation `read`, and `signed` maps commits to their signed twins."""
        run, rows = reply["run"], {row["id"]: row for row in reply["rows"]}
        branches = [_branch(number, row, signed) for number, row in enumerate(reply["branches"], 1)]
        workstreams, work, trials = [], {}, _trials_by_workstream(reply["trials"])
        for row in rows.values():
            branch = branches[int(row["branch"]) - 1] if "branch" in row else None
            workstream = _workstream(row, branch, signed)
            if "candidates" in row:
                show_contest(workstream, row, [_workstream(rival, branch, signed) for rival in row["candidates"]])
            _say_what_it_waits_for(workstream, rows, trials.get(workstream.id))
            if not _is_chore_without_news(row):
                workstreams.append(workstream)
            if branch:
                holder = stand_in(row) or row
                kept = holder.get("work")
                is_fetched = kept in (row.get("fetched"), holder.get("fetched"))
                work[row["id"]] = WorkView(
                    branch, row.get("commit"), commits_of(row), kept, holder.get("start"), is_fetched
                )
                for rival in other_work(row):
                    is_fetched = rival["work"] == rival.get("fetched")
                    work[rival["id"]] = WorkView(branch, None, [], rival["work"], rival.get("start"), is_fetched)

        known_cost_usd = round(float(run.get("cost", 0)), 6)
        result = RunResult(
            run=run_id,
            state=run["state"],
            cost_usd=known_cost_usd if is_priced(run, rows.values()) else None,
            known_cost_usd=known_cost_usd,
            created_at=int(run["created"]) / 1000,
            ended_at=_seconds(run.get("ended")),
            unfit=any("unfit" in row for row in rows.values()),
            workstreams=workstreams,
            branches=[branch.result for branch in branches],
        )
        settings = RunSettings.from_json(run["settings"])
        with_candidates = [each for row in rows.values() for each in (row, *row.get("candidates", ()))]
        choices = {row["id"]: choice for row in with_candidates if (choice := _choice_if_ready(row))}
        push, pr = run.get("push") == "1", run.get("pr", "")
        return cls(result, branches, work, settings, push, pr, choices, reply["cursor"])


def is_priced(run: Row, workstreams: Iterable[Row]) -> bool:
    """Return whether all that a run has cost is known."""
    return "cost" in run and not any(map(_has_unknown_cost, workstreams))


def commits_of(row: Row) -> list[str]:
    return str(row.get("commits", row.get("commit", ""))).split()


def _choice_if_ready(row: Row) -> str | None:
    ready = (candidate for candidate in (row, *row.get("candidates", ())) if candidate["state"] == "ready")
    return next(ready, {}).get("choice")


def _is_chore_without_news(row: Row) -> bool:
    if "chore" not in row:
        return False
    had_an_agent = "answer" in row or int(row.get("tokens", 0)) > 0
    return row["state"] in ("done", "dropped") and not had_an_agent


def _listed(row: Row, *fields: str) -> list[str]:
    return list(dict.fromkeys(item for field in fields if field in row for item in json.loads(row[field])))


def _branch(number: int, row: Row, signed: Mapping[str, str]) -> BranchView:
    branch, head = Branch.from_json(row["branch"]), row.get("head")
    delivery = json.loads(row.get("delivery", "{}"))
    if delivery.get("head") != head:  # what is known of a delivery is true only until the branch moves on
        delivery = {name: delivery.get(name) for name in ("pull_request", "pushed_as")}
    known = {field.name: delivery[field.name] for field in fields(BranchResult) if field.name in delivery}
    known |= {
        "repo": without_password(branch.source.location),
        "branch": branch.name,
        "start": row.get("synced", branch.start),
        "head": _twin(head, signed),
    }
    return BranchView(number, branch, head, BranchResult(**known))


def _workstream(row: Row, branch: BranchView | None, signed: Mapping[str, str]) -> WorkstreamResult:
    incidents = [line.partition(" ") for line in row.get("incidents", "").split("\n") if line]
    return WorkstreamResult(
        id=row["id"],
        title=row["title"],
        state=row["state"],
        reason=row.get("reason"),
        reason_code=row.get("reason_code"),
        backend=row["backend"],
        attempts=int(row.get("starts", 0)),
        repo=branch.result.repo if branch else None,
        branch=branch.result.branch if branch else None,
        commit=_twin(row.get("commit"), signed),
        gates=json.loads(row["gates"]) if "gates" in row else [],
        verified="verified" in row,
        verified_commit=_twin(row.get("verified"), signed),
        changed_checks=_listed(row, "landed_checks", "saved:changed_checks"),
        merged_by_rule=_listed(row, "merged_by_rule"),
        answer=row.get("answer"),
        output=json.loads(row["output"]) if "output" in row else None,
        facts=list(row["facts"]),
        cost_usd=_cost(row),
        api_equivalent="subscription" in row,
        incidents=[text for _, _, text in incidents],
        incident_codes=[cast(ReasonCode, code) for code, _, _ in incidents],
        tokens=int(row.get("tokens", 0)),
        needs=row.get("needs", "").split(),
        kept_commit=row.get("work"),
        doing=row.get("doing") if row["state"] == "running" else None,
        worker=row.get("worker"),
        started_at=_seconds(row.get("started")),
        ended_at=_seconds(row.get("ended")),
    )


def _trials_by_workstream(trials: Iterable[Row]) -> dict[str, Row]:
    """Return, for each workstream in an open trial, the one that is likely to end first."""
    found: dict[str, Row] = {}
    for trial in sorted(trials, key=lambda trial: (trial["state"] == "running", -int(trial["number"]))):
        found |= dict.fromkeys(trial["works"].split(), trial)
    return found


def _in_words(trial: Row) -> str:
    others = trial["works"].count(" ")
    name = f"trial {trial['number']}" + (f" with {others} more" if others else "")
    if trial["state"] == "running":
        doing = f"`{trial['command']}` runs" if "command" in trial else "it is checked out"
        return f"it waits for its gate in {name}: {doing} on {trial['worker']}"
    if "awaits" in trial:
        return f"it waits for a {trial['awaits']} worker to run its gate in {name}, which {trial['worker']} could not"
    return f"it waits for its gate in {name}, which " + ("has to run alone" if "careful" in trial else "needs a slot")


def _say_what_it_waits_for(workstream: WorkstreamResult, rows: Mapping[str, Row], trial: Row | None) -> None:
    if trial:
        workstream.doing = _in_words(trial)
    if workstream.reason:
        return
    if workstream.state == "waiting":
        unmet = [need for need in workstream.needs if rows.get(need, {}).get("state") not in ("done", "dropped")]
        if len(unmet) > MOST_NEEDS_NAMED:
            unmet[MOST_NEEDS_NAMED:] = ["..."]
        workstream.explain(Reason("needs", f"it needs {', '.join(unmet)}"))
    elif workstream.state == "landing":
        text = workstream.doing or f"it waits in the merge queue of {workstream.branch}"
        workstream.explain(Reason("merge_queue", text))


def _cost(row: Row) -> float | None:
    if "cost" not in row or int(row.get("unpriced", 0)):
        return None
    return round(float(row["cost"]), 6)


def _has_unknown_cost(row: Row) -> bool:
    if any(map(_has_unknown_cost, row.get("candidates", ()))):
        return True
    may_have_spent = "starts" in row and (row["state"] in ENDED or "tokens" in row)
    return may_have_spent and _cost(row) is None


def _twin(commit: str | None, signed: Mapping[str, str]) -> str | None:
    return commit and signed.get(commit, commit)


def _seconds(milliseconds: str | None) -> float | None:
    return int(milliseconds) / 1000 if milliseconds else None
