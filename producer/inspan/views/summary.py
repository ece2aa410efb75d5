"""A run in words: its table, what landed where, what did not and why, and what to type next."""

import shlex
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from inspan.views.text import columns, counted, dollars, duration, few, one_line, program
from inspan_core.run.results import BranchResult, RunResult, WorkstreamResult
from inspan_core.run.source import CACHE

HEADINGS = ("WORKSTREAM", "STATE", "BACKEND", "TIME", "COST", "")
MOST_LISTED = 20
MOST_NOT_DONE = 40
MOST_STEPS_OF_A_KIND = 3

NextStep = tuple[str, str]
"""A command, and what it is for."""


def row(workstream: WorkstreamResult) -> tuple[str, ...]:
    spent = cost = ""
    if workstream.started_at:
        spent = duration((workstream.ended_at or time.time()) - workstream.started_at)
        cost = dollars(workstream.cost_usd)
    return workstream.id, workstream.state, workstream.backend, spent, cost, one_line(_detail(workstream))


def table(result: RunResult) -> str:
    return columns([HEADINGS, *map(row, result.workstreams)])


def headline(result: RunResult) -> str:
    state = "is running" if result.state == "running" else result.state
    counts = Counter(workstream.state for workstream in result.workstreams).most_common()
    states = ", ".join(f"{count} {name}" for name, count in counts)
    spent = duration((result.ended_at or time.time()) - result.created_at)
    return f"Run {result.run} {state}: {states}; {spent}; {_cost(result)}."


def outcome(result: RunResult, document: Path | None = None) -> list[str]:
    answers = [f"\nWrote {document}"] if document else [*_answers(result), *_facts(result)]
    return [
        headline(result),
        *_landed(result),
        *_changed_checks(result),
        *answers,
        *_incidents(result),
        *_dropped(result),
        *_not_done(result),
    ]


def next_steps(result: RunResult) -> list[str]:
    inspan = program()
    steps = [*_steps_to_finish(result, inspan), *_steps_to_review(result, inspan), *_steps_to_mend(result, inspan)]
    steps = steps or [(f"{inspan} logs {result.run}", "see it all")]
    return ["\nNext:", columns((f"  {command}", f"# {why}") for command, why in steps)]


def _detail(workstream: WorkstreamResult) -> str:
    if workstream.commit and workstream.state == "done":
        return f"{workstream.commit:.8} on {workstream.branch}, {'verified' if workstream.verified else 'unverified'}"
    if workstream.state == "done":
        return (workstream.answer or "")[:100]
    return workstream.reason or workstream.doing or ""


def _cost(result: RunResult) -> str:
    if result.cost_usd is not None:
        cost = dollars(result.cost_usd)
    elif result.known_cost_usd:
        cost = f"cost unknown (at least {dollars(result.known_cost_usd)})"
    else:
        cost = "cost unknown"
    if any(workstream.api_equivalent for workstream in result.workstreams):
        cost += " API-equivalent"
    return cost


def _in_state(result: RunResult, *states: str) -> list[WorkstreamResult]:
    return [workstream for workstream in result.workstreams if workstream.state in states]


def _steps_to_finish(result: RunResult, inspan: str) -> Iterator[NextStep]:
    is_undelivered = any(branch.head and (branch.error or not branch.delivered_as) for branch in result.branches)
    if result.state == "running" or is_undelivered:
        yield f"{inspan} wait {result.run}", "follow it and deliver its branches"
    for workstream in _in_state(result, "asking")[:MOST_STEPS_OF_A_KIND]:
        yield f"{inspan} tell {result.run} {workstream.id} TEXT", "answer its question"


def _steps_to_review(result: RunResult, inspan: str) -> Iterator[NextStep]:
    delivered = [branch for branch in result.branches if branch.head and branch.delivered_as]
    yield from map(_review, delivered[:MOST_STEPS_OF_A_KIND])
    if moved := next((branch.base_moved for branch in result.branches if branch.base_moved), None):
        yield f"{inspan} sync {result.run}", moved.rstrip(".")
    with_files = [workstream for workstream in _in_state(result, "done") if workstream.kept_commit]
    for workstream in with_files[:MOST_STEPS_OF_A_KIND]:
        yield f"{inspan} diff {result.run} {workstream.id}", "see the files that it wrote beside its answer"


def _steps_to_mend(result: RunResult, inspan: str) -> Iterator[NextStep]:
    undone = _in_state(result, "failed", "cancelled")
    if not undone:
        return
    first = next((workstream for workstream in undone if workstream.kept_commit), undone[0])
    if first.attempts:
        yield f"{inspan} logs {result.run} {first.id}", "see what happened"
    if first.kept_commit:
        yield f"{inspan} diff {result.run} {first.id}", "see the work that was kept"
    yield f"{inspan} retry {result.run}", "go on with what is not done"


def _review(branch: BranchResult) -> NextStep:
    name, where = shlex.quote(str(branch.delivered_as)), Path(str(branch.delivered_in))
    if where.name == CACHE:
        return f"git fetch {shlex.quote(str(where))} {name}:{name}", "in your clone, to get the branch"
    git = "git" if Path.cwd().is_relative_to(where) else f"git -C {shlex.quote(str(where))}"
    return f"{git} log --stat {branch.start:.10}..{name}", "review the work"


def _landed(result: RunResult) -> Iterator[str]:
    on_branch = defaultdict(list)
    for workstream in result.workstreams:
        if workstream.commit:
            on_branch[workstream.repo, workstream.branch].append(workstream)
    has_several_repos = len({branch.repo for branch in result.branches}) > 1
    for branch in result.branches:
        landed = on_branch[branch.repo, branch.branch]
        if not landed:
            yield from filter(None, [branch.error])
            continue
        where = branch.delivered_as or branch.branch
        if has_several_repos:
            where += f" in {branch.repo}"
        names = few([workstream.id for workstream in landed], MOST_LISTED)
        yield f"\nLanded on {where} ({counted(len(landed), 'workstream')}, {_proof(landed)}): {names}"
        for line in (branch.note, branch.pushed and "Pushed.", branch.pull_request, branch.base_moved, branch.error):
            if line:
                yield f"  {line}"


def _proof(landed: list[WorkstreamResult]) -> str:
    verified = sum(workstream.verified for workstream in landed)
    if verified == len(landed):
        return "verified"
    if verified:
        return f"{verified} verified"
    return "unverified" if any(workstream.gates for workstream in landed) else "unverified: no gate"


def _changed_checks(result: RunResult) -> Iterator[str]:
    changing = [workstream for workstream in result.workstreams if workstream.commit and workstream.changed_checks]
    if changing:
        yield "\nChanged checks, which a second agent approved:"
    for workstream in changing[:MOST_LISTED]:
        yield f"  {workstream.id}: {one_line(few(workstream.changed_checks, MOST_LISTED))}"
    if len(changing) > MOST_LISTED:
        yield f"  and {len(changing) - MOST_LISTED} more: inspan status {result.run} --json"


def _answers(result: RunResult) -> Iterator[str]:
    answered = [workstream for workstream in _in_state(result, "done") if workstream.answer and not workstream.commit]
    for workstream in answered[:MOST_LISTED]:
        yield f"\nAnswer of {workstream.id}:"
        yield "\n".join(f"  {line}" for line in str(workstream.answer).strip().splitlines())
    if len(answered) > MOST_LISTED:
        yield f"\n{len(answered) - MOST_LISTED} more answers: inspan status {result.run} --json"


def _facts(result: RunResult) -> Iterator[str]:
    facts = [(workstream.id, fact) for workstream in result.workstreams for fact in workstream.facts]
    if facts:
        yield f"\nLearned {counted(len(facts), 'fact')}:"
    for name, fact in facts[:MOST_LISTED]:
        yield f"  {name}: {one_line(fact)}"


def _incidents(result: RunResult) -> Iterator[str]:
    """A question that nobody answered comes first: the agent has guessed."""
    guesses, others = [], []
    for workstream in result.workstreams:
        for code, text in zip(workstream.incident_codes, workstream.incidents, strict=True):
            line = f"  {workstream.id}: {one_line(text)}"
            if code == "question_lapsed":
                guesses.append(line)
            else:
                others.append(line)
    if guesses or others:
        yield "\nOn the way:"
    yield from list(dict.fromkeys(guesses + others))[:MOST_LISTED]


def _dropped(result: RunResult) -> Iterator[str]:
    if dropped := _in_state(result, "dropped"):
        yield f"\nDropped: {few([workstream.id for workstream in dropped], MOST_LISTED)}"


def _not_done(result: RunResult) -> Iterator[str]:
    undone = [workstream for workstream in result.workstreams if workstream.state not in ("done", "dropped")]
    undone.sort(key=lambda workstream: workstream.state != "failed")
    if undone:
        yield "\nNot done:"
        yield columns((f"  {shown.id}", shown.state, one_line(shown.reason)) for shown in undone[:MOST_NOT_DONE])
    if len(undone) > MOST_NOT_DONE:
        yield f"  and {len(undone) - MOST_NOT_DONE} more: inspan status {result.run}"
