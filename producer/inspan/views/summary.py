"""A run in words: its table, what landed where, what did not and why, and what to type next."""

import shlex
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from inspan.views.text import columns, counted, dollars, duration, few, one_line, program
from inspan_core.run.results import BranchResult, RunResult, WorkstreamResult

HEADINGS = ("WORKSTREAM", "STATE", "BACKEND", "TIME", "COST", "")
MOST_LISTED = 20


def row(workstream: WorkstreamResult) -> tuple[str, ...]:
    began = workstream.started_at
    spent = duration((workstream.ended_at or time.time()) - began) if began else ""
    cost = dollars(workstream.cost_usd) if began else ""
    return workstream.id, workstream.state, workstream.backend, spent, cost, one_line(detail(workstream))


def detail(workstream: WorkstreamResult) -> str:
    if workstream.commit:
        return f"{workstream.commit:.8} on {workstream.branch}, {'verified' if workstream.verified else 'unverified'}"
    if workstream.state == "done":
        return (workstream.answer or "")[:100]
    return workstream.reason or workstream.doing or ""


def table(result: RunResult) -> str:
    return columns([HEADINGS, *map(row, result.workstreams)])


def headline(result: RunResult) -> str:
    states = Counter(workstream.state for workstream in result.workstreams)
    cost = "cost unknown" + (f" (at least {dollars(result.known_cost_usd)})" if result.known_cost_usd else "")
    label = " API-equivalent" if any(workstream.api_equivalent for workstream in result.workstreams) else ""
    return (
        f"Run {result.run} {'is running' if result.state == 'running' else result.state}: "
        f"{', '.join(f'{count} {state}' for state, count in states.most_common())}; "
        f"{duration((result.ended_at or time.time()) - result.created_at)}; "
        f"{cost if result.cost_usd is None else dollars(result.cost_usd)}{label}."
    )


def outcome(result: RunResult, document: Path | None = None) -> list[str]:
    answers = [f"\nWrote {document}"] if document else _answers(result)
    return [headline(result), *_landed(result), *answers, *_incidents(result), *_not_done(result)]


def next_steps(result: RunResult) -> Iterator[str]:
    steps, inspan = [], program()
    landed = [branch for branch in result.branches if branch.head]
    if result.state == "running" or any(branch.error or not branch.delivered_as for branch in landed):
        steps.append((f"{inspan} wait {result.run}", "follow it and deliver its branches"))
    asking = [it.id for it in result.workstreams if it.state == "asking"]
    steps += [(f"{inspan} tell {result.run} {name} TEXT", "answer its question") for name in asking[:3]]
    steps += [_review(branch) for branch in landed[:3] if branch.delivered_as]
    aside = [it.id for it in result.workstreams if it.state == "done" and it.kept_commit]
    steps += [
        (f"{inspan} diff {result.run} {name}", "see the files that it wrote beside its answer") for name in aside[:3]
    ]
    undone = [it for it in result.workstreams if it.state in ("failed", "cancelled")]
    if undone:
        first = next((it for it in undone if it.kept_commit), undone[0])
        steps += [(f"{inspan} logs {result.run} {first.id}", "see what happened")] if first.attempts else []
        steps += [(f"{inspan} diff {result.run} {first.id}", "see the work that was kept")] if first.kept_commit else []
        steps.append((f"{inspan} retry {result.run}", "go on with what is not done"))
    yield "\nNext:"
    yield columns(
        (f"  {command}", f"# {why}") for command, why in steps or [(f"{inspan} logs {result.run}", "see it all")]
    )


def _review(branch: BranchResult) -> tuple[str, str]:
    name, where = shlex.quote(str(branch.delivered_as)), Path(str(branch.delivered_in))
    if where.name == "cache.git":
        return f"git fetch {shlex.quote(str(where))} {name}:{name}", "in your clone, to get the branch"
    elsewhere = "" if Path.cwd().is_relative_to(where) else f" -C {shlex.quote(str(where))}"
    return f"git{elsewhere} log --stat {branch.start:.10}..{name}", "review the work"


def _landed(result: RunResult) -> Iterator[str]:
    on_branch: dict[tuple[str | None, str | None], list[WorkstreamResult]] = {}
    for workstream in result.workstreams:
        if workstream.commit:
            on_branch.setdefault((workstream.repo, workstream.branch), []).append(workstream)
    several = len({branch.repo for branch in result.branches}) > 1
    for branch in result.branches:
        if landed := on_branch.get((branch.repo, branch.branch)):
            where = (branch.delivered_as or branch.branch) + (f" in {branch.repo}" if several else "")
            names = few([workstream.id for workstream in landed], MOST_LISTED)
            yield f"\nLanded on {where} ({counted(len(landed), 'commit')}, {_proof(landed)}): {names}"
            pushed = "Pushed." if branch.pushed else None
            yield from (f"  {line}" for line in (branch.note, pushed, branch.pull_request, branch.error) if line)


def _proof(landed: list[WorkstreamResult]) -> str:
    verified = sum(workstream.verified for workstream in landed)
    if verified == len(landed):
        return "verified"
    return f"{verified} verified" if verified else "unverified: no gate"


def _answers(result: RunResult) -> Iterator[str]:
    answered = [it for it in result.workstreams if it.state == "done" and not it.commit and it.answer]
    for workstream in answered[:MOST_LISTED]:
        yield f"\nAnswer of {workstream.id}:"
        yield "\n".join(f"  {line}" for line in str(workstream.answer).strip().splitlines())
    if answered[MOST_LISTED:]:
        yield f"\n{len(answered) - MOST_LISTED} more answers: inspan status {result.run} --json"
    if facts := [(it.id, fact) for it in result.workstreams for fact in it.facts]:
        yield f"\nLearned {counted(len(facts), 'fact')}:"
        yield from (f"  {name}: {one_line(fact)}" for name, fact in facts[:MOST_LISTED])


def _incidents(result: RunResult) -> Iterator[str]:
    incidents = dict.fromkeys((it.id, one_line(text)) for it in result.workstreams for text in it.incidents)
    if incidents:
        yield "\nOn the way:"
        unanswered_first = sorted(incidents, key=lambda incident: not incident[1].startswith("nobody answered"))
        yield from (f"  {name}: {text}" for name, text in unanswered_first[:MOST_LISTED])


def _not_done(result: RunResult) -> Iterator[str]:
    undone = sorted((it for it in result.workstreams if it.state != "done"), key=lambda it: it.state != "failed")
    if undone:
        yield "\nNot done:"
        yield columns((f"  {it.id}", it.state, one_line(it.reason)) for it in undone[: MOST_LISTED * 2])
    if rest := undone[MOST_LISTED * 2 :]:
        yield f"  and {len(rest)} more: inspan status {result.run}"
