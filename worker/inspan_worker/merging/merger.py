"""Merging two commits: git first, and then the rules."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from inspan_core.git.commits import BASE, NO_PATH, OURS, THEIRS, Commits, Merged, Stages
from inspan_core.git.git_cache import GitCache
from inspan_core.run.branch import Branch
from inspan_core.run.run_settings import RunSettings
from inspan_worker.held_lease import HeldLease
from inspan_worker.merging import attributes
from inspan_worker.merging.contested import ContestedFile
from inspan_worker.merging.hunks import Hunk
from inspan_worker.merging.objects import NewFile, read_blobs, with_files
from inspan_worker.merging.remaker import NotRemade, Remaker
from inspan_worker.merging.rules import Rule, inputs_among, is_lock_file, rule_for
from inspan_worker.process.host import Host
from inspan_worker.workspace.clone_files import CloneFiles

HERE = Path(__file__).parent
WITH_HUNKS = {"merge.conflictStyle": "diff3", "core.attributesFile": str(HERE / "hunks.attributes")}
WITH_VERSIONS = {"core.attributesFile": str(HERE / "versions.attributes")}


@dataclass(frozen=True)
class Merge:
    tree: str
    conflicts: list[str]
    """The paths that no rule could merge. The tree has markers in them."""
    by_rule: list[str] = field(default_factory=list)
    """The paths that a rule has merged."""
    stages: dict[str, Stages] = field(default_factory=dict)
    """The versions of each path in conflict, as git's index holds them."""
    not_remade: dict[str, str] = field(default_factory=dict)
    """For each of those that a tool should have made again, why it has not."""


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
        landed = self._with_superseded(landed, work)
        merged = Commits(self.cache).merge(landed, work, WITH_HUNKS)
        if not merged.conflicts and self._are_all_text(merged.changed_by_both):
            return Merge(merged.tree, [])

        contested = self._contested(merged, landed, work, is_gated=is_gated)
        mended = {path: joined for path, file in contested.items() if (joined := file.joined())}
        not_remade = self._remake(contested, mended, merged.tree, landed)

        left = {path: file for path, file in contested.items() if path not in mended}
        marked = {path: shown for path, file in left.items() if (shown := file.for_agent())}
        tree = with_files(self.cache.git, merged.tree, mended | marked)
        conflicts = sorted(left) + [NO_PATH] * (NO_PATH in merged.conflicts)
        return Merge(tree, conflicts, sorted(mended), {path: file.stages for path, file in left.items()}, not_remade)

    def _with_superseded(self, landed: str, work: str) -> str:
        """Work that was written on one of those would bring back what the user has changed about it."""
        if not self.branch.superseded or self.cache.git.contains(landed, f"{work}^"):
            return landed
        self.cache.require(*self.branch.superseded)
        commits = Commits(self.cache)
        return commits.make(commits.tree_of(landed), [landed, *self.branch.superseded], "Supersede\n")

    def _are_all_text(self, paths: Collection[str]) -> bool:
        """The attributes are those of the branch's start, which are read once: a clean merge is one process."""
        if not paths:
            return True
        files = attributes.files_in(self.cache.path, self.branch.start)
        return all(rule.is_text for rule in self._rules(files, paths, is_gated=False).values())

    def _rules(
        self, attribute_files: Mapping[str, bytes], paths: Collection[str], *, is_gated: bool
    ) -> dict[str, Rule]:
        found = attributes.merge_attributes(attribute_files, CloneFiles.of(self.cache, self.branch).clone, paths)
        return {path: rule_for(path, found.get(path, ""), self.settings.merge, is_gated=is_gated) for path in paths}

    def _contested(self, merged: Merged, landed: str, work: str, *, is_gated: bool) -> dict[str, ContestedFile]:
        """Return the files in conflict, and those that git has joined although they are not to be taken as text."""
        stages = {path: versions for path, versions in merged.conflicts.items() if versions}
        paths = sorted({*stages, *merged.changed_by_both})
        attribute_names = {name: f"{landed}:{name}" for name in attributes.files_above(paths)}
        blobs = read_blobs(self.cache.git, [*attribute_names.values(), *_blob_names(merged.tree, stages)])
        attribute_files = {path: blobs[name] for path, name in attribute_names.items() if name in blobs}
        rules = self._rules(attribute_files, paths, is_gated=is_gated)

        if wrongly_joined := [path for path in paths if path not in stages and not rules[path].is_text]:
            versions = Commits(self.cache).merge(landed, work, WITH_VERSIONS).conflicts
            further = {path: versions[path] for path in wrongly_joined if path in versions}
            blobs |= read_blobs(self.cache.git, _blob_names(merged.tree, further))
            stages |= further

        contested = {}
        for path, own in stages.items():
            whole = Hunk(*(blobs.get(own[side].blob, b"") if side in own else b"" for side in (OURS, BASE, THEIRS)))
            by_git = blobs.get(f"{merged.tree}:{path}", b"")
            contested[path] = ContestedFile(path, rules[path], own, whole, by_git, path in merged.misplaced)
        return contested

    def _remake(
        self, contested: Mapping[str, ContestedFile], mended: dict[str, NewFile], tree: str, landed: str
    ) -> dict[str, str]:
        """Add to `mended` the files that their tools make again. Return why the others were not."""
        to_make = {path: file for path, file in contested.items() if file.rule.how == "run" and file.mode}
        for_agent = contested.keys() - mended.keys() - to_make.keys()
        starts = {path: file.for_tool() for path, file in to_make.items()}
        remaker = Remaker(self.host, self.held, self.cache, self.branch, self.settings, self.watch)
        not_remade: dict[str, str] = {}
        for path in sorted(to_make, key=lambda path: (not is_lock_file(path), path)):  # others may be made from those
            if inputs := inputs_among(sorted({*for_agent, *not_remade}), path):
                not_remade[path] = f"`{to_make[path].rule.label}` was not run, since {inputs[0]} is in conflict"
                continue
            file, prepared = to_make[path], with_files(self.cache.git, tree, starts | mended)
            try:
                mended[path] = NewFile(starts[path].mode, remaker.remake(path, file.rule, file.whole, prepared, landed))
            except NotRemade as why:
                not_remade[path] = str(why)
        return not_remade


def _blob_names(tree: str, stages: Mapping[str, Stages]) -> list[str]:
    versions = [version.blob for own in stages.values() for version in own.values()]
    return [*versions, *(f"{tree}:{path}" for path in stages)]
