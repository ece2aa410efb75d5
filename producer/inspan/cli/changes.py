"""The commands that change a run, and then follow it."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, NoReturn

from typer import Argument, Option

from inspan.cli import following, options
from inspan.cli.finding import find
from inspan.cli.options import Budget, Detach, Json, RunId, Slots, WorkerWait, WorkstreamId
from inspan.submit.nesting import refuse_in_attempt
from inspan.views.text import counted, say

if TYPE_CHECKING:
    from inspan.run import Run
    from inspan_core.run.results import RunResult

TheRun = Annotated[str, Argument(metavar="RUN", help="A run's id.")]
TheWorkstream = Annotated[str, Argument(metavar="WS", help="A workstream's id, or the start of it.")]


def retry(
    run: RunId = None,
    workstream: WorkstreamId = None,
    note: Annotated[
        str | None, Option(metavar="TEXT", help="Tell the agents this. It reopens a WS that is done.")
    ] = None,
    budget: Budget = None,
    detach: Detach = False,
    slots: Slots = None,
    worker_wait: WorkerWait = 60,
    json: Json = False,
) -> None:
    """Go on with what is not done, or have one workstream corrected."""
    found = find(run, slots, to_change=True)
    count = found.retry(workstream, note=note, budget=options.dollars(budget), detach=detach)
    news = f"Run {found.id}: {counted(count, 'workstream')} to run again." if count else "Nothing to retry."
    _go_on(found, [news, *found.notices], detach, json, worker_wait)


def add(
    run: TheRun,
    task: Annotated[str, Argument(metavar="TASK", help="What its agent is to do.")],
    name: Annotated[str | None, Option("--id", metavar="ID", help="By default, the task's first words.")] = None,
    needs: Annotated[
        list[str] | None, Option(metavar="ID", help="It starts when this is done. Repeat it for more.")
    ] = None,
    detach: Detach = False,
    slots: Slots = None,
    worker_wait: WorkerWait = 60,
    json: Json = False,
) -> None:
    """Give a run one more workstream."""
    refuse_in_attempt()
    found = find(run, slots, to_change=True)
    wanted = [need.strip() for text in needs or () for need in text.split(",")]
    added = found.add(task, id=name, needs=wanted, detach=detach)
    _go_on(found, [f"Run {found.id}: added {added}.", *found.notices], detach, json, worker_wait)


def drop(
    run: TheRun,
    workstream: TheWorkstream,
    detach: Detach = False,
    slots: Slots = None,
    worker_wait: WorkerWait = 60,
    json: Json = False,
) -> None:
    """Take a workstream out of a run. What has landed of it is reverted."""
    found = find(run, slots, to_change=True)
    _go_on(found, found.drop(workstream, detach=detach), detach, json, worker_wait)


def land(
    run: TheRun,
    workstream: TheWorkstream,
    branch: Annotated[str, Argument(metavar="BRANCH", help="A branch of yours, such as one from `inspan fetch`.")],
    detach: Detach = False,
    slots: Slots = None,
    worker_wait: WorkerWait = 60,
    json: Json = False,
) -> None:
    """Gate and land your own branch, as a workstream's work."""
    found = find(run, slots, to_change=True)
    _go_on(found, found.land(workstream, branch, detach=detach), detach, json, worker_wait)


def sync(
    run: RunId = None, detach: Detach = False, slots: Slots = None, worker_wait: WorkerWait = 60, json: Json = False
) -> None:
    """Merge a base that has moved into a run's branch, and gate that."""
    found = find(run, slots, to_change=True)
    _go_on(found, found.sync(detach=detach) or ["There is nothing to merge."], detach, json, worker_wait)


def revise(
    run: RunId = None,
    watch: Annotated[bool, Option("--watch", help="Go on, and sync, until it is merged or closed.")] = False,
    rounds: Annotated[
        int | None, Option(metavar="N", help="The most times that a watch gives out feedback. [default: 10]")
    ] = None,
    detach: Detach = False,
    slots: Slots = None,
    worker_wait: WorkerWait = 60,
    json: Json = False,
) -> None:
    """Act on a pull request's failed checks and review threads."""
    refuse_in_attempt()
    found = find(run, slots, to_change=True)

    def finish() -> "RunResult":
        is_owned = found.staffing.is_local and not found.was_going
        return following.finish(found, json, worker_wait, owned=is_owned)

    found.was_going = found.record.state() == "running"
    revision = found.revise(watch=watch, rounds=rounds, detach=detach, say=partial(say, err=json), finish=finish)
    if revision.result.state == "running" or (detach and revision.given):
        following.leave(found, json, 0, revision=revision.to_dict())
    following.conclude(found, revision.result, json, revision.exit_status, revision=revision.to_dict())


def _go_on(run: "Run", news: list[str], detach: bool, json: bool, worker_wait_s: float) -> NoReturn:
    say("\n".join(news), err=json)
    following.go_on(run, detach, json, worker_wait_s, is_owned=not run.was_going)


COMMANDS = (retry, add, drop, land, sync, revise)
