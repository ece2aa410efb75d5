"""Work that only this host has: a kept workspace, or a branch in a cache. It never expires."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from inspan_core.git.git import Git
from inspan_core.run.results import BranchResult
from inspan_core.run.source import CACHE
from inspan_worker.files import remove


@dataclass(frozen=True)
class KeptWork:
    path: Path
    """Of the workspace, or of the cache."""
    branch: str = ""

    @classmethod
    def of_delivery(cls, branch: BranchResult) -> Self:
        """Return what a branch is, if it was delivered to a cache."""
        return cls(Path(branch.delivered_in or ""), branch.delivered_as or "")

    def __str__(self) -> str:
        return f"the branch {self.branch} in {self.path}" if self.branch else f"the workspace {self.path}"

    def is_of(self, run: str) -> bool:
        if self.branch:
            return self.branch.startswith(f"unsaved/{run}-")
        return self.path.name.startswith(f"{run}-")

    def remove(self) -> None:
        if not self.branch:
            remove(self.path)
        elif Git.isolated(self.path).maybe("update-ref", "-d", f"refs/heads/{self.branch}") is None:
            remove(self.path / "refs/heads" / self.branch)  # of a damaged cache


def kept_work(folder: Path) -> Iterator[KeptWork]:
    """Yield that of one repository's folder. Git is not asked, since it shows no branch of a damaged cache."""
    yield from map(KeptWork, sorted(folder.glob("kept/*")))
    cache = folder / CACHE
    heads = cache / "refs/heads"
    branches = {str(path.relative_to(heads)) for path in heads.rglob("*") if path.is_file() and path.suffix != ".lock"}
    if (cache / "packed-refs").exists():  # a user may have run `git gc` there
        lines = (cache / "packed-refs").read_text(errors="replace").splitlines()
        branches.update(line.partition(" refs/heads/")[2] for line in lines if " refs/heads/" in line)
    for branch in sorted(branches):
        yield KeptWork(cache, branch)
