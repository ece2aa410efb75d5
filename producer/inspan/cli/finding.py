"""Finding runs: the command that lists them, and the one that another command means."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from inspan.cli.options import Json
from inspan.views.text import respond, warn

if TYPE_CHECKING:
    from inspan.run import Run


def runs(
    here: Annotated[bool, Option("--here", help="Only those of this repository, or started in it.")] = False,
    limit: Annotated[int | None, Option("--limit", "-n", min=1, metavar="N", help="Only the latest N.")] = None,
    json: Json = False,
) -> None:
    """List the runs, the latest first."""
    from dataclasses import asdict

    from inspan.fleet import Fleet
    from inspan.views import scorecard
    from inspan.views.runs import table

    fleet = Fleet()
    found = fleet.runs(here=here, limit=limit)
    scores = fleet.scorecard([run.run for run in found])
    text = table(found) if found else f"There is no run {'here ' if here else ''}yet. Start one with `inspan run JOB`."
    if scores:
        text += f"\n\n{scorecard.table(scores)}"
    respond({"runs": list(map(asdict, found)), "scorecard": list(map(asdict, scores))}, text, json=json)


def find(run: str | None, slots: int | None = None, *, to_change: bool = False) -> "Run":
    """Return the run that a command means, and say which it is where that may surprise."""
    from inspan.fleet import Fleet

    found = Fleet(slots=slots).run(run, to_change=to_change)
    for notice in found.notices:
        warn(notice)
    return found


COMMANDS = (runs,)
