"""The commands that start, follow and steer a run."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from inspan.cli import following, options
from inspan.cli.finding import find
from inspan.cli.options import (
    Backends,
    Budget,
    CandidateCount,
    Detach,
    JobFile,
    Json,
    PullRequest,
    RunId,
    Slots,
    Verify,
    WorkerWait,
    WorkstreamId,
)
from inspan.submit.nesting import refuse_in_attempt
from inspan.views.text import counted, plain, respond, say, say_json, warn
from inspan_core.errors import InputError

if TYPE_CHECKING:
    from inspan.submit.submission import Submission
    from inspan_core.run.results import RunResult


def run(
    job: JobFile,
    detach: Detach = False,
    slots: Slots = None,
    verify: Verify = None,
    budget: Budget = None,
    backend: Backends = None,
    candidates: CandidateCount = None,
    pr: PullRequest = False,
    again: Annotated[bool, Option("--again", help="Start anew, even if this job has run before.")] = False,
    cancel_on_exit: Annotated[
        bool, Option("--cancel-on-exit", help="Cancel the run if this command is ended.")
    ] = False,
    worker_wait: WorkerWait = 60,
    json: Json = False,
) -> None:
    """Run a job, follow it, and deliver its branches."""
    from inspan.fleet import Fleet
    from inspan.submit.folders import with_gate_here
    from inspan_core.job.job import Job

    refuse_in_attempt()
    if detach and cancel_on_exit:
        raise InputError("--detach leaves the run going, and --cancel-on-exit stops it. Choose one.")
    loaded = Job.load(job).overridden(
        verify=verify,
        budget=options.dollars(budget),
        pr=pr or None,
        backend=options.backends(backend),
        candidates=candidates,
    )
    if verify:
        loaded = with_gate_here(loaded)
    started = Fleet(slots=slots).submit(loaded, resume=not again, detach=detach)
    following.announce(started, err=json)
    following.go_on(started, detach, json, worker_wait, cancel_on_exit=cancel_on_exit)


def check(
    job: JobFile,
    gate: Annotated[bool, Option("--gate", help="Also run its setup and gates on the base, with no agent.")] = False,
    worker_wait: WorkerWait = 60,
    json: Json = False,
) -> None:
    """Check a job file or a recipe, and show what it would run."""
    from inspan.submit.submission import Submission
    from inspan.views.jobs import multiple, workstream_rows, workstream_table
    from inspan_core.job.job import Job
    from inspan_core.job.recipes.library import is_recipe

    if is_recipe(job):
        return _check_recipe(job, json)
    submission = Submission(Job.load(job))
    submission.check_limits()
    for notice in submission.notices:
        warn(f"Note: {notice}")
    rows = workstream_rows(submission)
    size = f"{counted(len(rows), 'workstream')}, {counted(len(submission.branches), 'branch', 'es')}"
    text = "\n".join([workstream_table(rows), "", f"{job} is valid: {size}.", *multiple(rows)])
    if not gate:
        return respond({"workstreams": rows}, text, json=json)
    say(text, err=json)
    return _check_gates(submission, {"workstreams": rows}, worker_wait, json)


def _check_gates(submission: "Submission", data: dict[str, object], worker_wait_s: float, json: bool) -> None:
    from dataclasses import asdict

    from inspan.fleet import Fleet
    from inspan.views import base_findings

    refuse_in_attempt()
    warn("Running its setup and gates on the base.")
    findings = Fleet().check_gates(submission.job, worker_wait_s=worker_wait_s)
    fixes = submission.job.red_base == "fix"
    respond(
        data | {"gates": list(map(asdict, findings))}, base_findings.render(findings, fixes_red_base=fixes), json=json
    )
    sys.exit(base_findings.exit_status(findings, fixes_red_base=fixes))


def _check_recipe(path: Path, json: bool) -> None:
    from inspan_core.job.recipes.library import Library

    library = Library()
    key = library.add(str(path.absolute()), Path.cwd())
    library.try_templates(key, {})
    recipe = library.recipes[key]
    for notice in library.notices:
        warn(f"Note: {notice}")
    steps = [{"id": step.id, "type": step.kind} for step in recipe.steps]
    respond(
        {"recipe": recipe.name, "steps": steps}, f"{path} is a valid recipe: {counted(len(steps), 'step')}.", json=json
    )


def status(run: RunId = None, json: Json = False) -> None:
    """Show the state of a run and of each workstream."""
    _show(find(run).status(brief=not json), json)


def wait(run: RunId = None, worker_wait: WorkerWait = 60, json: Json = False) -> None:
    """Follow a run to its end, and deliver its branches."""
    following.follow(find(run), json, worker_wait)


def logs(
    run: RunId = None,
    workstream: WorkstreamId = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until it ends.")] = False,
    json: Json = False,
) -> None:
    """Show what agents said and did."""
    from dataclasses import asdict

    from inspan.views.progress import line
    from inspan_core.run.results import ENDED

    found = find(run)
    if workstream is not None:
        workstream = found.record.resolve(workstream)
    kept = []
    for event in found.events(follow=follow):
        if event.kind == "usage" or (workstream and not event.is_about(workstream)):
            continue
        if json:
            kept.append(asdict(event) | {"at": event.at})
        else:
            say(line(event))
        if follow and event.workstream == workstream and event.state in ENDED:
            now = found.record.read([workstream]).result[workstream]
            if now.ended_at and now.ended_at <= event.at:  # not the end of an attempt before a retry
                break
    if json:
        say_json({"run": found.id, "events": kept})


def diff(
    run: RunId = None,
    workstream: WorkstreamId = None,
    stat: Annotated[bool, Option("--stat", help="Only list the files.")] = False,
    json: Json = False,
) -> None:
    """Show what has landed, or what one workstream has changed."""
    found = find(run)
    patch = found.diff(workstream, stat=stat)
    if json:
        say_json({"run": found.id, "diff": patch.decode(errors="replace")})
    elif not patch:
        warn(f"{found.record.resolve(workstream)} has changed nothing." if workstream else "Nothing has landed.")
    else:
        sys.stdout.buffer.write(plain(patch.decode(errors="replace")).encode() if sys.stdout.isatty() else patch)


def fetch(
    run: RunId = None,
    workstream: WorkstreamId = None,
    branch: Annotated[str | None, Option(help="The branch to put WS's work on. [default: inspan/RUN-WS]")] = None,
) -> None:
    """Get what has landed so far, or one workstream's work."""
    say(find(run).fetch(workstream, branch))


def cancel(run: RunId = None, workstream: WorkstreamId = None, json: Json = False) -> None:
    """Stop a run or one workstream. Its work is kept."""
    _show(find(run, to_change=True).cancel(workstream), json)


def tell(
    run: Annotated[str, Argument(metavar="RUN")],
    workstream: Annotated[str, Argument(metavar="WS")],
    text: Annotated[str, Argument(metavar="TEXT")],
) -> None:
    """Answer an agent's question, or steer it."""
    found = find(run)
    found.tell(workstream, text)
    say(f"Told {found.record.resolve(workstream)}.")


def _show(result: "RunResult", json: bool) -> None:
    from inspan.views import summary

    if json:
        say_json(result.to_dict())
    else:
        say("\n".join([summary.table(result), "", summary.headline(result), *summary.next_steps(result)]))


COMMANDS = (run, check, status, wait, logs, diff, fetch, cancel, tell)
