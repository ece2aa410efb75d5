"""The `.git` inside a checkout. It is the agent's: the worker writes it anew for each use, reads its refs and objects
as data, and runs no hook and takes no config from it."""

import os
import shutil
import stat
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from inspan_core.git.commits import Stages
from inspan_core.git.git import Git, joined
from inspan_core.git.git_cache import GitCache
from inspan_core.git.quarantine import quoted
from inspan_core.urls import without_password
from inspan_worker.files import Signature, read_regular, remove, signature, vacate
from inspan_worker.workspace.clone_files import CloneFiles

MOST_BYTES = 64 * 1024 * 1024
HEADS = "refs/heads/"
ALTERNATES = "objects/info/alternates"
NO_PUSH = "/inspan-delivers-the-work/do-not-push"


@dataclass(frozen=True)
class Worktree:
    name: str
    commit: str
    folder: Path | None
    """None where it is gone."""


@dataclass(frozen=True)
class Move:
    """An entry of HEAD's reflog."""

    left: str
    why: str


class AgentsGit:
    def __init__(self, cache: GitCache, checkout: Path, clone_files: CloneFiles, branch: str | None) -> None:
        """A submodule has no `branch`, and none of the user's refs."""
        self.path = checkout / ".git"
        self.index = self.path / "index"
        self._cache = cache
        self._clone_files = clone_files
        self._borrowed = str(cache.path / "objects")
        self._branch = branch
        self._written: dict[str, Signature] = {}

    def write(self, head: str, index: Path, excluded: Sequence[str]) -> None:
        """Write the few files that make a clone: `git clone` would take longer than all the rest of a reset."""
        clone = self._clone_files.clone
        for folder in ("refs/heads", "refs/tags"):
            (self.path / folder).mkdir(parents=True, exist_ok=True)
        self._put({"config": self._config(), "info/exclude": "\n".join([clone.ignore, *excluded])})
        if clone.attributes:
            self._put({"info/global-attributes": clone.attributes})
        if self._branch:
            shutil.copyfile(self._clone_files.packed_refs, self.path / "packed-refs")
        if self._branch and clone.origin_head:
            self._put({"refs/remotes/origin/HEAD": f"ref: refs/remotes/origin/{clone.origin_head}"})
        if (self._cache.path / "shallow").exists():
            shutil.copy(self._cache.path / "shallow", self.path)
        self.point(head, index)
        self._written = {name: signature(self.path / name) for name in ("index", "packed-refs", "info/exclude")}

    def point(self, head: str, index: Path) -> None:
        """Put HEAD at a commit and take this index. What setup has put into `.git` stays."""
        files = {"HEAD": head, ALTERNATES: self._borrowed}
        if self._branch:
            files |= {"HEAD": f"ref: {HEADS}{self._branch}", HEADS + self._branch: head}
        self._put(files)
        for unfinished in ("index.lock", "MERGE_HEAD", "CHERRY_PICK_HEAD"):
            remove(self.path / unfinished)
        shutil.copy2(index, vacate(self.path, "index"))  # with its time, by which git knows whose status to doubt

    def show_unmerged(self, conflicts: Mapping[str, Stages]) -> None:
        """Put the versions of files in conflict into its index, as `git merge` would. No merge is in progress."""
        entries = []
        for path, stages in conflicts.items():
            no_object = "0" * len(next(iter(stages.values())).blob)
            entries.append(f"0 {no_object}\t{path}")
            entries += [f"{version.mode} {version.blob} {stage}\t{path}" for stage, version in stages.items()]
        if entries:
            git = self._cache.git.using(GIT_INDEX_FILE=self.index)
            git("update-index", "-z", "--index-info", stdin=joined(entries))
            self._written["index"] = signature(self.index)

    def put_branch(self, name: str, commit: str) -> None:
        self._put({HEADS + name: commit})

    def put_stashes(self, stashes: Sequence[str], title: str) -> None:
        """The newest is first, as in `git stash list`."""
        source, lines, before = self._cache.source, [], "0" * len(stashes[0])
        for commit in reversed(stashes):
            lines.append(f"{before} {commit} {source.author} 1 +0000\t{title}")
            before = commit
        self._put({"refs/stash": stashes[0], "logs/refs/stash": "\n".join(lines)})

    @property
    def is_whole(self) -> bool:
        """An agent may remove it, or put a link in its place."""
        return all(_is(stat.S_IFDIR, path) for path in (self.path, self.path / "objects", self.path / "refs"))

    @property
    def has_changed_index(self) -> bool:
        return self.is_whole and _is(stat.S_IFREG, self.index) and signature(self.index) != self._written["index"]

    def changed_ignore_rules(self) -> bytes:
        """Return its `info/exclude`, if that is no longer as it was written."""
        exclude = self.path / "info/exclude"
        is_changed = _is(stat.S_IFDIR, exclude.parent) and signature(exclude) != self._written["info/exclude"]
        return read_regular(exclude, MOST_BYTES) if is_changed and self.is_whole else b""

    def with_its_objects(self) -> Git:
        """The cache's git, which can also read what the agent has committed, unless that leads elsewhere."""
        objects = self.path / "objects"
        entries = (Path(folder, name) for folder, folders, files in os.walk(objects) for name in [*folders, *files])
        is_plain = all(_is(stat.S_IFREG, path) or _is(stat.S_IFDIR, path) for path in entries)
        if not is_plain or self._read(ALTERNATES) not in ("", self._borrowed):
            return self._cache.git
        return self._cache.git.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=quoted(str(objects)))

    def refs(self) -> dict[str, str]:
        """Return its branches and remote branches by their full names, and HEAD."""
        if not self.is_whole:
            return {}
        refs = {}
        if signature(self.path / "packed-refs") != self._written["packed-refs"]:
            rows = (line.partition(" ") for line in self._read("packed-refs").split("\n"))
            refs = {ref: commit for commit, _, ref in rows if ref.startswith((HEADS, "refs/remotes/"))}
        for top in ("refs/heads", "refs/remotes"):
            for folder, _, names in os.walk(self.path / top):
                loose = (str(Path(folder, name).relative_to(self.path)) for name in names)
                refs |= {ref: self._read(ref) for ref in loose if not ref.endswith(".lock")}
        head = self._read("HEAD")
        on = head.removeprefix("ref: ")
        refs["HEAD"] = refs.get(on) or self._clone_files.clone.refs.get(on) or head
        return {ref: commit for ref, commit in refs.items() if self._is_commit_name(commit)}

    def stashes(self) -> list[str]:
        """The newest is first."""
        entries = (line.split(" ") for line in self._read("logs/refs/stash").split("\n")[::-1])
        return [entry[1] for entry in entries if len(entry) > 1 and self._is_commit_name(entry[1])]

    def worktrees(self, locate: Callable[[Path], Path]) -> list[Worktree]:
        """Return its other worktrees. `locate` turns a path of the agent's into one of the worker's."""
        found = []
        for entry in self.path.glob("worktrees/*"):
            head, link = self._read(f"worktrees/{entry.name}/HEAD"), self._read(f"worktrees/{entry.name}/gitdir")
            commit = self.refs().get(head.removeprefix("ref: "), head)
            if not self._is_commit_name(commit):
                continue
            link_back = locate(entry / link)
            # Only a folder that the agent could write to points back here.
            is_its_own = read_regular(link_back, 4096).strip() == os.fsencode(f"gitdir: {entry.resolve()}")
            found.append(Worktree(entry.name, commit, link_back.parent if is_its_own else None))
        return found

    def moves(self) -> list[Move]:
        """Return how HEAD has gone from one commit to another, the earliest first."""
        moves = []
        for line in self._read("logs/HEAD").split("\n"):
            commits, _, why = line.partition("\t")
            old, new, *_ = *commits.split(" "), ""
            if old != new and self._is_commit_name(old):
                moves.append(Move(old, why))
        return moves

    def _is_commit_name(self, text: str) -> bool:
        length = 64 if self._cache.source.object_format == "sha256" else 40
        return len(text) == length and set(text) <= set("0123456789abcdef")

    def _read(self, name: str) -> str:
        return os.fsdecode(read_regular(self.path / name, MOST_BYTES)).strip()

    def _put(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            vacate(self.path, name).write_bytes(os.fsencode(f"{text}\n"))

    def _config(self) -> str:
        source, clone = self._cache.source, self._clone_files.clone
        is_sha256 = source.object_format == "sha256"
        core = {"repositoryformatversion": str(int(is_sha256)), "bare": "false", "logallrefupdates": "true"}
        core |= {name.removeprefix("core."): value for name, value in clone.config.items()}
        if self._cache.ignores_case:
            core["ignorecase"] = "true"
        if clone.attributes:
            core["attributesfile"] = str(self.path / "info/global-attributes")
        sections = {
            "core": core,
            "user": {"name": source.author_name, "email": source.author_email},
            "commit": {"gpgsign": "false"},
            "gc": {"auto": "0"},
            "maintenance": {"auto": "false"},
        }
        if is_sha256:
            sections["extensions"] = {"objectformat": "sha256"}
        if self._branch:
            url = without_password(source.origin) or "."
            sections['remote "origin"'] = {"url": url, "pushurl": NO_PUSH}
            if source.origin:
                sections['remote "origin"']["fetch"] = "+refs/heads/*:refs/remotes/origin/*"
        lines = []
        for section, values in sections.items():
            lines += [f"[{section}]", *(f"\t{name} = {quoted(value)}" for name, value in values.items())]
        return "\n".join(lines)


def _is(kind: int, path: Path) -> bool:
    found = signature(path)
    return found is not None and stat.S_IFMT(found[0]) == kind
