"""`workspace.setup_inputs` at submit. A file that it misses can change, and setup is still skipped."""

import posixpath
from collections.abc import Iterator, Sequence

from inspan.submit.planned_branch import PlannedBranch
from inspan_core.errors import near_miss
from inspan_core.globs import Globs
from inspan_core.job.job import WorkspaceSettings

READ_TOGETHER = [
    {"package.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"},
    {"pyproject.toml", "uv.lock", "poetry.lock", "pdm.lock"},
    {"Pipfile", "Pipfile.lock"},
    {"Cargo.toml", "Cargo.lock"},
    {"go.mod", "go.sum"},
    {"Gemfile", "Gemfile.lock"},
    {"composer.json", "composer.lock"},
]


def check_setup_inputs(workspace: WorkspaceSettings, branches: Sequence[PlannedBranch]) -> Iterator[str]:
    """Yield notices, since the work may be about to add a file. Only a worker can look into a URL."""
    if not workspace.setup_inputs:
        return
    if not workspace.setup:
        yield "workspace.setup_inputs does nothing, since the job has no workspace.setup."
    elif not any(branch.repository.source.is_url for branch in branches):
        starts = {(branch.repository.source.key, branch.start): branch for branch in branches}.values()
        listings = (branch.repository.git.names("ls-tree", "-rz", "--name-only", branch.start) for branch in starts)
        yield from notices(workspace.setup_inputs, {name for listing in listings for name in listing})


def notices(patterns: Sequence[str], files: set[str]) -> Iterator[str]:
    inputs: set[str] = set()
    for pattern in patterns:
        found = set(filter(Globs([pattern]).matches, files))
        inputs |= found
        if not found:
            yield f"workspace.setup_inputs: no committed file matches {pattern}. {_advice(pattern, files)}"
    if missed := sorted({other for name in inputs for other in _read_with(name)} & (files - inputs)):
        yield f"workspace.setup_inputs leaves out {', '.join(missed[:5])}. If setup reads that, add it."


def _advice(pattern: str, files: set[str]) -> str:
    deeper = sorted(name for name in files if name.endswith(f"/{pattern}"))
    meant = deeper[0] if deeper else near_miss(pattern, sorted(files))
    rule = "Globs start at the repository's root."
    return f"Did you mean {meant!r}? {rule}" if meant else rule


def _read_with(path: str) -> list[str]:
    folder, name = posixpath.split(path)
    return [posixpath.join(folder, other) for group in READ_TOGETHER if name in group for other in group]
