"""Which run a command means when it is given none."""

from collections.abc import Iterable
from dataclasses import dataclass

from inspan.here import Here
from inspan_core.errors import InputError
from inspan_core.ledger.listing import ListedRun


@dataclass(frozen=True)
class Latest:
    run: str
    notices: list[str]
    """Which run this is, where the user may have another in mind."""


def choose_latest(runs: Iterable[ListedRun], here: Here, *, to_change: bool) -> Latest:
    """Return the latest run of this repository, or else the latest that was submitted from here.

    Failing both, one that is only to be looked at may be of elsewhere: outside a repository, the latest of all.
    """
    later: list[ListedRun] = []
    submitted_here = None
    for run in runs:
        if here.is_worked_on_by(run):
            notices = [f"Using {run.summary.run}, the latest run of this repository."] if later else []
            if submitted_here:
                notices.append(f"A later one was started here: {_described(submitted_here)}. Name it to use it.")
            return Latest(run.summary.run, notices)
        if not submitted_here and here.has_submitted(run):
            submitted_here = run
        later.append(run)

    if not later:
        raise InputError("There is no run yet. Start one with `inspan run JOB`.")
    if submitted_here:
        return Latest(submitted_here.summary.run, [f"Using {_described(submitted_here)}, the latest started here."])
    unplaced = next((run for run in later if not here.is_repository or _is_of_nowhere(run)), None)
    if unplaced and not to_change:
        return Latest(unplaced.summary.run, [f"No run was started here. Using {_described(unplaced)}."])
    lack = "This repository has no run" if here.is_repository else "No run was started in this folder"
    raise InputError(f"{lack}. Name one: the latest is {_described(later[0])}, and `inspan runs` lists them all.")


def _is_of_nowhere(run: ListedRun) -> bool:
    """Version 0.1 did not keep where a run with `repo: none` was submitted."""
    return not run.sources and not run.submitted_in


def _described(run: ListedRun) -> str:
    return f"{run.summary.run} (of {', '.join(run.summary.repos) or 'no repository'})"
