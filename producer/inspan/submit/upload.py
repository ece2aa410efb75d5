"""Sending a local repository's base to Redis, so that a worker needs no access to the user's disk."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from inspan.submit.planned_branch import PlannedBranch
from inspan.submit.repository import Repository
from inspan_core.errors import InputError
from inspan_core.git import bundles
from inspan_core.git.git_cache import lfs_path
from inspan_core.ledger.blob_store import Blob, BlobStore
from inspan_core.ledger.ledger import Ledger
from inspan_core.run.source import Source
from inspan_core.run.users_clone import UsersClone

MAX_BASE_BYTES = 1024 * 1024 * 1024


@dataclass(frozen=True)
class SentBranch:
    source: Source
    """With its submodules."""
    clone: Blob
    """Its UsersClone, for the run to keep."""
    notices: list[str]


def send_branch(ledger: Ledger, branch: PlannedBranch, clone: UsersClone) -> SentBranch:
    notices: list[str] = []
    source = _send_with_submodules(ledger, branch.repository, branch.start, notices)
    _send_refs(ledger, branch, clone)
    return SentBranch(source, Blob.of(clone.to_json().encode()), notices)


def _send_with_submodules(ledger: Ledger, repository: Repository, commit: str, notices: list[str]) -> Source:
    send_base(ledger, repository, commit)
    submodules = {}
    for path, (pinned, inner) in repository.submodules(commit).items():
        if inner:
            submodules[path] = _send_with_submodules(ledger, inner, pinned, notices)
        else:
            notices.append(f"The submodule {path} stays empty: run `git submodule update --init`.")
    return replace(repository.source, submodules=submodules)


def send_base(ledger: Ledger, repository: Repository, commit: str) -> None:
    """Send only what the last base of this repository lacks."""
    blobs, git = BlobStore.of_repository(ledger, repository.source.key), repository.git
    if repository.source.is_url or blobs.is_kept(commit):
        return
    last = blobs.last_base()
    known = [last] if last and git.has(last) else []
    lfs_files = {oid: path for oid, path in _lfs_files(repository, commit).items() if not blobs.is_kept(oid)}
    # In a partial clone, `rev-list` would fetch each missing file by itself. The bundle fetches them all at once.
    size = int(git("rev-list", "--disk-usage", "--objects", "--missing=allow-promisor", commit, "--not", *known))
    lfs_size = sum(map(os.path.getsize, lfs_files.values()))
    _check_size(repository, size + lfs_size)
    with bundles.write(git, [commit], known) as bundle:
        _check_size(repository, os.fstat(bundle.fileno()).st_size + lfs_size)
        for oid, path in lfs_files.items():
            with path.open("rb") as file:
                blobs.keep(oid, file)
        blobs.keep(commit, bundle, is_base=True)


def _send_refs(ledger: Ledger, branch: PlannedBranch, clone: UsersClone) -> None:
    """Send what its branches and tags have beyond the branch's start."""
    repository = branch.repository
    blobs = BlobStore.of_repository(ledger, repository.source.key)
    if not clone.refs_bundle or blobs.is_kept(clone.refs_bundle):
        return
    with bundles.write(repository.git, {*clone.refs.values(), branch.base}, [branch.start]) as bundle:
        _check_size(repository, os.fstat(bundle.fileno()).st_size)
        blobs.keep(clone.refs_bundle, bundle)


def _check_size(repository: Repository, size: int) -> None:
    if size > MAX_BASE_BYTES:
        raise InputError(
            f"{repository.source.location} holds {size >> 20} MB, and the limit is {MAX_BASE_BYTES >> 20} MB. "
            f"Give `repo` as a URL that the workers can fetch (on this machine: file://{repository.source.location}), "
            "or submit from a shallow clone."
        )


def _lfs_files(repository: Repository, commit: str) -> dict[str, Path]:
    git_dir = Path(repository.git("rev-parse", "--path-format=absolute", "--git-common-dir"))
    if not (git_dir / "lfs" / "objects").exists():
        return {}
    options = ["-hIE", "--no-color", "--no-line-number", "--no-column"]
    lines = (repository.git.maybe("grep", *options, "^oid sha256:[0-9a-f]{64}$", commit) or "").splitlines()
    paths = {line[-64:]: git_dir / lfs_path(line[-64:]) for line in lines}
    return {oid: path for oid, path in paths.items() if path.exists()}
