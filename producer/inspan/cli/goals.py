"""The commands that start from a sentence."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, confirm

from inspan.cli import following, options
from inspan.cli.options import Backends, Budget, Detach, Json, PullRequest, Slots, Verify, WorkerWait
from inspan.submit.nesting import refuse_in_attempt
from inspan.views.text import few, respond, say, warn
from inspan_core.errors import InputError, InspanError, UnfitError

if TYPE_CHECKING:
    from inspan.run import Run
    from inspan_core.job.plan import Plan

MOST_ISSUES_NAMED = 20

Goal = Annotated[str, Argument(metavar="GOAL", help="What you want, in a sentence or more.")]


def plan(
    goal: Annotated[str | None, Argument(metavar="GOAL", help="What you want, in a sentence or more.")] = None,
    issues: Annotated[
        str | None, Option(metavar="QUERY", help="In place of a goal: a workstream for each GitHub issue that matches.")
    ] = None,
    backend: Backends = None,
    budget: Budget = None,
    worker_wait: WorkerWait = 60,
    json: Json = False,
) -> None:
    """Print a job file, planned for a goal or made from issues."""
    from inspan.views.jobs import job_file

    if issues is not None and goal is None:
        _plan_issues(issues, backend, options.dollars(budget), json)
        return
    if issues is not None or goal is None:
        raise InputError("Give either a goal or --issues QUERY.")
    started = _submit(goal, None, backend, budget=options.dollars(budget), ask_first=True)
    made = _wait_for_plan(started, worker_wait)
    fields = _planned_job(made, goal) | ({"defaults": {"backend": list(options.backends(backend))}} if backend else {})
    respond(fields, job_file(made, goal, fields), json=json)


def do(
    goal: Goal,
    rounds: Annotated[int, Option(min=1, max=20, help="The most rounds of work and review.")] = 3,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask before carrying out the plan.")] = False,
    verify: Verify = None,
    branch: Annotated[str | None, Option(help="Where the work lands. [default: inspan/RUN]")] = None,
    backend: Backends = None,
    budget: Budget = None,
    max_tokens: Annotated[int | None, Option(min=1, help="The most tokens for each workstream.")] = None,
    pr: PullRequest = False,
    detach: Detach = False,
    slots: Slots = None,
    worker_wait: WorkerWait = 60,
    json: Json = False,
) -> None:
    """Plan a goal, run the plan, review it, and add what is missing."""
    asks = not yes and sys.stdin.isatty() and sys.stderr.isatty()
    fields = {"rounds": rounds, "verify": verify or "", "branch": branch, "budget": options.dollars(budget), "pr": pr}
    started = _submit(
        goal, slots, backend, detach=detach, ask_first=asks, defaults={"max_tokens": max_tokens}, **fields
    )
    if asks:
        _ask_to_go_on(started, _wait_for_plan(started, worker_wait), goal, verify)
    following.go_on(started, detach, json, worker_wait)


def research(
    topic: Annotated[str, Argument(metavar="TOPIC")],
    depth: Annotated[int, Option(help="How many levels of questions.")] = 2,
    breadth: Annotated[int, Option(help="How many questions each answer may raise.")] = 3,
    out: Annotated[Path | None, Option(metavar="FILE", help="The document. [default: named for the topic]")] = None,
    memory: Annotated[str | None, Option(metavar="NAMESPACE", help="Where the facts go.")] = None,
    backend: Backends = None,
    budget: Budget = None,
    slots: Slots = None,
    worker_wait: WorkerWait = 60,
    json: Json = False,
) -> None:
    """Research a topic in parallel, and write one document."""
    from inspan.fleet import Fleet
    from inspan.knowledge_orchestrator import KnowledgeOrchestrator

    refuse_in_attempt()
    if out:
        options.require_writable(out)
    shape: dict[str, Any] = {"depth": depth, "breadth": breadth, "memory": memory, "budget": options.dollars(budget)}
    orchestrator = KnowledgeOrchestrator(backend=options.backends(backend), fleet=Fleet(slots=slots), **shape)
    started = orchestrator.submit(topic, out)
    following.announce(started, err=json)
    following.go_on(started, False, json, worker_wait)


def _plan_issues(query: str, backend: list[str] | None, budget: float | None, json: bool) -> None:
    from inspan.submit.folders import current_folder
    from inspan.views.issue_job import author_warnings, issue_job_file, issue_workstreams
    from inspan_core.git.git import Git
    from inspan_core.git.remotes import remote_settings
    from inspan_core.github.issues import search_issues
    from inspan_core.github.repositories import GitHubRepository

    git = Git.as_user(Path.cwd())
    if not (remotes := remote_settings(git)):
        raise InputError(f"{Path.cwd()} is not in a git repository with a remote. Go to a clone of the issues' own.")
    defaults = {"backend": list(options.backends(backend))} if backend else None
    repository = GitHubRepository.chosen(git, remotes)
    issues = search_issues(repository, query)
    warnings = author_warnings(repository, issues)
    given = {"dir": current_folder(), "budget": budget, "defaults": defaults, "workstreams": issue_workstreams(issues)}
    fields = {name: value for name, value in given.items() if value}
    respond(fields, issue_job_file(str(repository), fields, warnings), json=json)
    if warnings:
        numbers = few([f"#{number}" for number in warnings], MOST_ISSUES_NAMED)
        warn(f"Agents do what tasks say. Read first the issues of people not known to have write access: {numbers}")


def _submit(goal: str, slots: int | None, backend: list[str] | None, *, detach: bool = False, **fields: Any) -> "Run":
    from inspan.fleet import Fleet
    from inspan.goals import goal_job
    from inspan.submit.folders import current_folder
    from inspan_core.git.git import is_in_repository

    refuse_in_attempt()
    if not is_in_repository(Path.cwd()):
        raise InputError(f"{Path.cwd()} is not in a git repository. Go to the one that the goal is about.")
    job = goal_job(goal, dir=current_folder(), **fields).overridden(backend=options.backends(backend))
    started = Fleet(slots=slots).submit(job, detach=detach)
    following.announce(started, err=True)
    return started


def _planned_job(made: "Plan", goal: str) -> dict[str, Any]:
    from inspan.submit.folders import current_folder

    folder = current_folder()
    return ({"dir": folder} if folder else {}) | made.job(goal)


def _wait_for_plan(run: "Run", worker_wait_s: float) -> "Plan":
    from inspan_core.job.expand import PLANNER
    from inspan_core.job.plan import Plan

    if not following.watch(run, True, worker_wait_s, owned=True):
        sys.exit(following.INTERRUPTED)
    result = run.status()
    if result[PLANNER].state != "done":
        raise (UnfitError if result.unfit else InspanError)(f"There is no plan: {result[PLANNER].reason}")
    return Plan.model_validate(result[PLANNER].output)


def _ask_to_go_on(run: "Run", made: "Plan", goal: str, verify: str | None) -> None:
    from inspan.views.jobs import job_file
    from inspan_core.job.expand import PLANNER

    if made.task_type == "Q&A" and made.answer:
        return
    fields = _planned_job(made, goal) | ({"verify": verify} if verify else {})
    say(f"\n{job_file(made, goal, fields)}\n", err=True)
    if not confirm("Carry out this plan?", err=True):
        raise InspanError("Nothing was changed. To edit the plan, save it as a file and use `inspan run`.")
    run.record.approve(PLANNER)
    run.staffing.ensure()


COMMANDS = (do, plan, research)
