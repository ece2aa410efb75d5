"""Merging two commits: git first, and then the rules."""

from collections.abc import Callable
from dataclasses import dataclass, field

from inspan_core.git.commits import Commits
from inspan_core.git.git_cache import GitCache
from inspan_core.run.branch import Branch
from inspan_core.run.run_settings import RunSettings
from inspan_worker.held_lease import HeldLease
from inspan_worker.process.host import Host


@dataclass(frozen=True)
class Merge:
    tree: str
    conflicts: list[str]
    """The paths that no rule could merge. The tree has markers in them."""
    by_rule: list[str] = field(default_factory=list)
    """The paths that a rule has merged."""


@dataclass(frozen=True)
class Merger:
    host: Host
    held: HeldLease
    cache: GitCache
    branch: Branch
    settings: RunSettings
    watch: Callable[[str], None]
    """Called a few times a second, with the command that is running."""

    def merge(self, landed: str, work: str, *, is_gated: bool) -> Merge:
        """Put the commit `work` on the commit `landed`. `is_gated` says that a gate will check the result."""
        merged = Commits(self.cache).merge(landed, work)
        return Merge(merged.tree, merged.conflicts)
