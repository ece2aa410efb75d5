"""What follows when an error ends an attempt or a trial, and whether the fault was the machine's."""

import logging

from inspan_core.errors import InputError, InspanError, UnfitError
from inspan_core.exhaustion import Resource, exhausted_in
from inspan_core.git.git import GitError
from inspan_core.git.git_cache import GitCache
from inspan_core.run.outcome import Outcome
from inspan_core.run.reason import ReasonCode
from inspan_worker.held_lease import Stop
from inspan_worker.machine.host_faults import HostFaults

AGENT_FELL_SHORT: set[ReasonCode] = {"no_change", "no_answer"}
MAY_BE_THE_MACHINES: set[ReasonCode] = {
    *AGENT_FELL_SHORT,
    *("agent_error", "timed_out", "idle", "recipe_failed", "gate_cannot_run", "machine_error", "unfit", "bug"),
}

log = logging.getLogger(__name__)


def outcome_of(error: Exception, workstream: str, worker: str, faults: HostFaults) -> Outcome:
    if isinstance(error, Stop):
        return error.outcome
    if resource := exhausted_in(error):
        faults.note(resource)
        return out_of(resource, worker, str(error))
    if isinstance(error, GitError | OSError):  # a hiccup of the machine may pass
        return Outcome.of("again", "machine_error", str(error))
    if isinstance(error, UnfitError):
        return Outcome.of("unfit", "unfit", str(error))
    if isinstance(error, InspanError):
        return Outcome.of("fail", "bad_input" if isinstance(error, InputError) else "machine_error", str(error))
    log.error("%s met a bug", workstream, exc_info=error)
    return Outcome.of("fail", "bug", f"a bug in inspan: {error!r}. The log of {worker} has more")


def may_be_the_machines(outcome: Outcome) -> bool:
    is_failure = outcome.verdict in ("again", "fail", "unfit")
    return is_failure and outcome.reason is not None and outcome.reason.code in MAY_BE_THE_MACHINES


def out_of(resource: Resource, worker: str, effect: str) -> Outcome:
    if resource == "disk":
        text = f"the disk of {worker} is full; `inspan prune` there frees some. {effect}"
        return Outcome.of("excused", "disk_full", text)
    return Outcome.of("excused", "host_exhausted", f"the machine of {worker} ran out of {resource}: {effect}")


def excuse_for_damage(cache: GitCache | None, worker: str, *, is_known: bool, is_suspected: bool) -> Outcome | None:
    """Mend the cache after a failure, and return what follows if the worker's files have been damaged."""
    try:
        is_found = cache is not None and (is_known or is_suspected) and cache.mend()
    except (InspanError, OSError) as error:
        log.warning("Cannot mend a cache: %s", error)
        is_found = True
    return Outcome.of("excused", "rebuilt", f"the files of {worker} were damaged") if is_known or is_found else None
