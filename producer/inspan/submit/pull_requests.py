"""Finding out before any work whether a job's pull requests can be opened."""

import shutil
from collections.abc import Iterator, Sequence

from inspan.submit.planned_branch import PlannedBranch
from inspan_core.errors import InspanError, UnfitError
from inspan_core.github.repositories import GitHubRepository
from inspan_core.job.entry import place_of
from inspan_core.job.job import Job
from inspan_core.urls import without_password


def check_pull_requests(job: Job, branches: Sequence[PlannedBranch], *, opens_here: bool) -> list[str]:
    """Return notices. Where a worker on another machine opens them, this one needs no gh."""
    if not job.pr:
        return []
    if opens_here and not shutil.which("gh"):
        raise UnfitError("`pr` needs the GitHub CLI.", "Install gh, then run `gh auth login`.")
    by_base = {(branch.repository.source.key, branch.base, _base_of(branch)): branch for branch in branches}
    return [notice for branch in by_base.values() for notice in _check(job, branch, opens_here)]


def _check(job: Job, branch: PlannedBranch, opens_here: bool) -> Iterator[str]:
    git, source, base = branch.repository.git, branch.repository.source, _base_of(branch)
    try:
        repository, _ = GitHubRepository.for_pull_requests(git, source)
        base = base or repository.default_branch
        tip = repository.tip(base) if base else None
    except InspanError as error:
        origin = without_password(source.origin)
        if opens_here:
            raise UnfitError(f"`pr` needs gh to reach the repository of {origin}. {error}") from None
        if base and _no_remote_has(branch, base):
            _refuse(job, branch, "origin", base)
        return
    if not tip and (not base or base != repository.default_branch):
        _refuse(job, branch, str(repository), base or "at all")
    if tip and git.has(tip) and (ahead := git.maybe("rev-list", "--count", f"{tip}..{branch.base}")) not in (None, "0"):
        commits = "1 commit" if ahead == "1" else f"{ahead} commits"
        yield f"The base has {commits} that {base} of {repository} lacks, which the pull request will also show."


def _base_of(branch: PlannedBranch) -> str:
    """A branch that is its own base goes against the default branch; unless its work arrives beside it."""
    is_its_own = branch.base_branch == branch.name and branch.name not in branch.repository.checked_out
    return "" if is_its_own else branch.base_branch


def _no_remote_has(branch: PlannedBranch, base: str) -> bool:
    repository = branch.repository
    remotes = [url for setting, url in repository.source.remotes.items() if setting.endswith(".url")]
    listings = (repository.git.maybe("ls-remote", "--", url, f"refs/heads/{base}") for url in remotes)
    return bool(remotes) and all(listing == "" for listing in listings)


def _refuse(job: Job, branch: PlannedBranch, where: str, base: str) -> None:
    job.refuse(
        place_of(job, branch.specs[0].entry, "base"),
        f"{where} has no branch {base} to open a pull request against. Push it there, or name another `base`.",
    )
