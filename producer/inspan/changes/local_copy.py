"""The repository on this machine in which a change looks at the user's commits. It moves no branch there."""

from functools import cached_property
from pathlib import Path

from inspan.delivery.destination import Destination
from inspan_core.git.base_branch import FETCH
from inspan_core.git.commits import identity
from inspan_core.git.git import Git
from inspan_core.ledger.run_blobs import RunBlobs
from inspan_core.run.branch import Branch


class LocalCopy:
    def __init__(self, branch: Branch, blobs: RunBlobs, home: Path) -> None:
        self._branch = branch
        self._blobs = blobs
        self._home = home
        self.clone = Destination.in_clone(branch, blobs)
        """None where the user has none here."""

    @cached_property
    def destination(self) -> Destination:
        return self.clone or Destination.of(self._branch, self._blobs, self._home)

    @property
    def git(self) -> Git:
        return self.destination.git

    @cached_property
    def tips(self) -> dict[str, str]:
        """Of the user's branches, by name."""
        if not self.clone:
            return {}
        return _tips(self.git("for-each-ref", "--format=%(objectname)%09%(refname)", "refs/heads"))

    @cached_property
    def tips_at_origin(self) -> dict[str, str]:
        """Empty where origin cannot be reached: the push will say so."""
        return _tips(self.git.maybe("ls-remote", "--heads", "--", self._origin) or "")

    def fetch(self, commit: str) -> bool:
        """Return whether a commit is here, or could be had from origin."""
        return self.git.has(commit) or self.git.maybe(*FETCH, "--", self._origin, commit) is not None

    def make(self, tree: str, parents: list[str], message: str) -> str:
        options = [word for parent in parents for word in ("-p", parent)]
        git = self.git.using(**identity(self._branch.source)).configured({"i18n.commitEncoding": "UTF-8"})
        return git("commit-tree", "--no-gpg-sign", tree, *options, stdin=message.encode(errors="replace"))

    @property
    def _origin(self) -> str:
        return "origin" if self.clone else self._branch.source.origin


def _tips(listing: str) -> dict[str, str]:
    rows = (line.split("\t") for line in listing.split("\n") if line)
    return {ref.removeprefix("refs/heads/"): commit for commit, ref in rows}
