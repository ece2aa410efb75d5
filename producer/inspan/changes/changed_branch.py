"""One branch of a run, as a change leaves it: with the user's own commits, and on a base that has moved."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from inspan.changes.local_copy import LocalCopy
from inspan_core.git import bundles
from inspan_core.git.base_branch import holds_work
from inspan_core.git.git import Git
from inspan_core.git.git_cache import GitCache
from inspan_core.ledger.amendment import Amendment, Fields
from inspan_core.ledger.run_view import BranchView
from inspan_core.run.branch import Branch
from inspan_core.run.work import Work, WorkNotes


@dataclass(frozen=True)
class WantedMerge:
    commit: str
    what: str
    """For a sentence."""
    replaces: Sequence[str]
    """Commits of the branch that it holds in another form: amended, rebased or signed."""
    is_base: bool


@dataclass(frozen=True)
class UsersTip:
    name: str
    commit: str
    had_head: bool
    """Whether all that has landed was once there. Only then can the user have taken some of it out."""


class ChangedBranch:
    def __init__(
        self,
        number: int,
        branch: Branch,
        view: BranchView | None,
        copy: LocalCopy,
        amendment: Amendment,
        twins: Mapping[str, str],
    ) -> None:
        """`view` is None for one that the run gains. `twins` maps commits to their signed twins."""
        self.number = number
        self.branch = branch
        self.copy = copy
        self.view = view
        self.head = view.head if view else None
        self.merges: list[WantedMerge] = []
        self.gates: list[str] | None = None
        """All that its workstreams have, where some may have gone."""
        self.is_outdated = False
        """Whether what its trials have found no longer holds."""
        self.has_new_gates = False
        self.has_users_history = False
        """Whether the user has rewritten what had landed, or has merged something into it."""
        self.in_doubt: set[str] = set()
        """The workstreams that are verified no longer."""
        self.leaving: set[str] = set()
        """Those that have landed, and are being dropped."""
        self.synced: str | None = None
        """A newer base that the user has brought in."""
        self._amendment = amendment
        self._twins = twins
        self._new_bundles: dict[str, bytes] = {}

    @property
    def top(self) -> str:
        return self.head or self.branch.start

    @property
    def git(self) -> Git:
        """In a repository that has the branch's history."""
        if self.view and self.view.head:
            for commit in [self.view.head, *self.view.branch.superseded]:
                self.copy.destination.bring(commit)
        return self.copy.git

    def cache(self, home: Path) -> GitCache:
        """Return the cache, with the branch's history."""
        cache = GitCache(home, self.branch.source, self._amendment.record.blobs)
        if self.view:
            cache.require(self.view.head or self.view.branch.start)
        for commit in self._new_bundles:
            bundles.restore(cache.git, commit, self._new_bundle, set())
        cache.require(self.top, *self.branch.superseded)
        return cache

    def holds(self, commit: str) -> bool:
        """Whether the branch has that commit, in some form, or is about to merge it."""
        known = [self.top, self._twins.get(self.top, self.top), *self.branch.superseded]
        known += [merge.commit for merge in self.merges]
        return commit in known or any(self.git.contains(descendant, commit) for descendant in dict.fromkeys(known))

    def is_in(self, base: str) -> bool:
        """Whether a base holds the branch's work."""
        if not self.view or not self.view.head:
            return False
        result = self.view.result
        return holds_work(self.git, base, result.start, [self.top, self.view.head, result.head or self.top])

    def follow_user(self, *, is_pushed: bool) -> int:
        """Build on what the user has committed where the branch is delivered. Return how many tips that were."""
        count = 0
        for tip in self._users_tips(is_pushed=is_pushed):
            if not self.holds(tip.commit):
                count += self._build_on(tip)
        return count

    def move_base(self, base: str, what: str) -> bool:
        """Put the branch on a base that Redis has. Return whether that is new to it."""
        git, old = self.git, self.branch.base or self.branch.start
        self.copy.fetch(base)
        is_untouched = not self.head and not self.merges
        replaced = [] if git.contains(base, old) else [old]
        if is_untouched and base != self.top and (self.top == old or git.contains(base, self.top)):
            self.branch = replace(self.branch, start=base, base=base, superseded=[*self.branch.superseded, *replaced])
            self.is_outdated = True
            return True
        if self.holds(base):
            self.branch = replace(self.branch, base=old if replaced else base)
            return False
        self.branch = replace(self.branch, base=base)
        self.merges.append(WantedMerge(base, what, replaced, is_base=True))
        return True

    def work(
        self,
        tree_of: str,
        parents: list[str],
        message: str,
        replaces: Sequence[str] = (),
        notes: WorkNotes | None = None,
    ) -> Work:
        """Return work that has the files of a commit. It `replaces` commits that a merge is to take as shared."""
        git = self.git
        tree = git("rev-parse", f"{tree_of}^{{tree}}")
        # A commit of its own, also where it changes nothing: its bundle goes when it lands.
        commit = self.copy.make(tree, [*parents, *replaces], message or f"Gate {self._amendment.token}\n")
        known = [self.top, *self.branch.superseded, *(merge.commit for merge in self.merges), *replaces]
        bundle = bundles.small(git, [commit], [name for name in dict.fromkeys(known) if self._can_restore(name)])
        return Work(commit, parents[0], parents, message, bundle, notes or WorkNotes(), tree)

    def unsigned_in(self, tip: str) -> list[str]:
        """Return the newest of the run's commits whose signed twin a commit holds, if there is one."""
        if not self._twins:
            return []
        originals = {twin: commit for commit, twin in self._twins.items()}
        history = self.git("rev-list", "--topo-order", tip, f"^{self.branch.start}").split()
        return [originals[commit] for commit in history if commit in originals][:1]

    def write(self) -> None:
        view, fields = self.view, Fields()
        if not view or self.branch != view.branch:
            fields["branch"] = self.branch.to_json()
        if view and self.branch.name != view.branch.name:
            fields |= {"delivery": False, "published": False}
        if view and self.head != view.head:
            fields["head"] = self.head
        if self.synced:
            fields["synced"] = self.synced
        if view and (self.is_outdated or self.merges):
            self._amendment.expect("branch", self.number, "head", view.head)
        if fields or self.is_outdated or self.gates is not None:
            self._amendment.change_branch(self.number, fields, self.gates, is_outdated=self.is_outdated)

    def _users_tips(self, *, is_pushed: bool) -> Iterator[UsersTip]:
        if not self.view:
            return
        name, result = self.branch.name, self.view.result
        beside = f"{name}-{self._amendment.record.id}"
        names = list(dict.fromkeys(filter(None, [name, beside, result.delivered_as, result.pushed_as])))
        for name in names:
            if commit := self.copy.tips.get(name):
                yield UsersTip(name, commit, result.delivered_as == name)
        for name in names if is_pushed and self.head else ():
            if (commit := self.copy.tips_at_origin.get(name)) and self.copy.fetch(commit):
                yield UsersTip(f"origin/{name}", commit, result.pushed and result.pushed_as == name)

    def _build_on(self, tip: UsersTip) -> bool:
        git, top, commit = self.git, self.top, tip.commit
        unsigned = self.unsigned_in(commit)
        if not self.merges and (git.contains(commit, top) or unsigned == [top]):
            twin = self._twins.get(top, top)
            merge = git("rev-list", "-1", "--merges", "--ignore-missing", commit, f"^{top}", f"^{twin}")
            self.has_users_history |= bool(merge and self.head)
            self._adopt(commit, [] if git.contains(commit, top) else [top])
        elif not self.merges and self._is_rewritten(tip):
            self.has_users_history = True
            self._adopt(commit, [top])
        elif git.contains(commit, self.branch.start):
            self._send(commit)
            self.merges.append(WantedMerge(commit, f"the new commits of {tip.name}", unsigned, is_base=False))
        else:  # the name has gone to other work, so delivery will put this beside it
            return False
        return True

    def _is_rewritten(self, tip: UsersTip) -> bool:
        """Whether the user has amended or rebased all that has landed."""
        if not self.view or not tip.had_head or self.head != self.view.head:
            return False
        trailer = f"--grep=^Inspan-Run: {self._amendment.record.id}$"
        return bool(self.git("rev-list", "-1", "--basic-regexp", trailer, tip.commit, f"^{self.branch.start}"))

    def _adopt(self, tip: str, superseded: list[str]) -> None:
        self._send(tip)
        self.is_outdated = True
        self.branch = replace(self.branch, superseded=[*self.branch.superseded, *superseded])
        if self.head:
            self.head = tip
        else:
            self.branch = replace(self.branch, start=tip)

    def _send(self, tip: str) -> None:
        self._new_bundles[tip] = bundles.small(self.git, [tip], [self.top])
        self._amendment.store_bundle(tip, self._new_bundles[tip])

    def _new_bundle(self, commit: str) -> io.BytesIO | None:
        return io.BytesIO(self._new_bundles[commit]) if commit in self._new_bundles else None

    def _can_restore(self, commit: str) -> bool:
        """A twin's original may be in the middle of a batch, where no bundle is named for it. The head holds it."""
        return commit == self.top or commit not in self._twins or commit in self.branch.superseded
