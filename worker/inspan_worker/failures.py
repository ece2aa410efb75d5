"""What follows when an error ends an attempt or a trial."""

import errno
import logging
import shutil
from pathlib import Path

from inspan_core.errors import InputError, InspanError, UnfitError
from inspan_core.git import damage
from inspan_core.git.git import GitError
from inspan_core.git.git_cache import GitCache
from inspan_core.run.outcome import Outcome
from inspan_worker.held_lease import Stop

FULL_BELOW_BYTES = 256 * 1024
FAILURES = ("again", "fail", "unfit")

log = logging.getLogger(__name__)


def outcome_of(error: Exception, workstream: str, worker: str) -> Outcome:
    if isinstance(error, Stop):
        return error.outcome
    if is_disk_full(error):
        return Outcome.of("unfit", "disk_full", str(error))
    if isinstance(error, GitError | OSError):  # a hiccup of the machine may pass
        return Outcome.of("again", "machine_error", str(error))
    if isinstance(error, UnfitError):
        return Outcome.of("unfit", "unfit", str(error))
    if isinstance(error, InspanError):
        return Outcome.of("fail", "bad_input" if isinstance(error, InputError) else "machine_error", str(error))
    log.error("%s met a bug", workstream, exc_info=error)
    return Outcome.of("fail", "bug", f"a bug in inspan: {error!r}. The log of {worker} has more")


def was_damage(outcome: Outcome, cache: GitCache) -> bool:
    """Whether a failure came of a damaged cache, which is then mended. An agent or a gate may be the one to meet it."""
    if not outcome.reason or outcome.verdict not in FAILURES or outcome.reason.code == "work_not_saved":
        return False
    words = f"{outcome.reason.text}\n{outcome.feedback}"
    if outcome.reason.code != "machine_error" and not damage.is_hinted_at(words):
        return False
    try:
        return cache.mend()
    except (InspanError, OSError) as error:
        log.warning("Cannot mend %s: %s", cache.path, error)
        return False


def is_disk_full(error: Exception) -> bool:
    if isinstance(error, GitError):
        return error.exhausted == "disk"
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def has_no_room(home: Path) -> bool:
    return home.exists() and shutil.disk_usage(home).free < FULL_BELOW_BYTES


def blame_full_disk(outcome: Outcome, worker: str, *, was_full: bool) -> Outcome:
    """An agent or a gate fails in its own words when the disk is full, and may use the same ones when it is not.

    So the disk is measured.
    """
    if not outcome.reason or outcome.verdict not in FAILURES:
        return outcome
    if outcome.reason.code != "disk_full" and not was_full:
        return outcome
    text = f"the disk of {worker} is full; `inspan prune` there frees some. {outcome.reason.text}"
    return Outcome.of("unfit", "disk_full", text)
