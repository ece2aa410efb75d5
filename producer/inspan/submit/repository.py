"""What submit learns about a repository: its branches, its base, and who the author is. It changes nothing there."""

import re
import socket
from dataclasses import dataclass, field, replace
from pathlib import Path

from inspan_core.errors import InputError, UnfitError, suggest
from inspan_core.git import bundles
from inspan_core.git.git import GITLINK, Git, GitError
from inspan_core.git.git_cache import source_key
from inspan_core.git.remotes import remote_settings
from inspan_core.run.source import Source
from inspan_core.urls import without_password

URL = re.compile(r"\w[\w+.-]*://|\w[\w.@-]*:")
BRANCH = re.compile("refs/(?:heads|remotes/origin)/(.+)")


@dataclass
class Repository:
    source: Source
    git: Git
    refs: dict[str, str]
    default_branch: str
    """The branch that HEAD is on, if any."""
    checked_out: set[str] = field(default_factory=set)

    def tip(self, branch: str) -> str | None:
        return self.refs.get(f"refs/heads/{branch}") or self.refs.get(f"refs/remotes/origin/{branch}")

    def branches(self) -> set[str]:
        return {found[1] for ref in self.refs if (found := BRANCH.fullmatch(ref))} - {"HEAD"}

    def commit(self, base: str) -> str:
        """Pin a base."""
        base = base or "HEAD"
        if self.source.is_url:
            names = (base, f"refs/tags/{base}^{{}}", f"refs/tags/{base}", f"refs/heads/{base}")
            found = next((self.refs[name] for name in names if name in self.refs), None)
            found = found or (base if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", base) else None)
        else:
            found = self.git.maybe("rev-parse", "--verify", "--quiet", "--end-of-options", f"{base}^{{commit}}")
            found = found or self.tip(base) or (self._first_commit() if base in ("HEAD", self.default_branch) else None)
        if not found:
            choices = sorted(self.branches()) or ["(it has no branch)"]
            raise InputError(f"{without_password(self.source.location)} has no base {base!r}. {suggest(base, choices)}")
        return found

    def has_uncommitted_changes(self, besides: Path | None) -> bool:
        if self.source.is_url:
            return False
        listing = self.git.maybe("status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty") or ""
        return any(Path(self.source.location, entry[3:]) != besides for entry in listing.split("\0")[:-1])

    def submodules(self, commit: str) -> dict[str, tuple[str, "Repository | None"]]:
        """Return each submodule's commit, with its repository if the user has that commit checked out or fetched."""
        if self.source.is_url or not self.git.has(f"{commit}:.gitmodules"):
            return {}
        found: dict[str, tuple[str, Repository | None]] = {}
        for name, mode, pinned in self.git.entries(commit):
            if mode == GITLINK:
                path = Path(self.source.location, name)
                inner = open_local(path) if (path / ".git").exists() else None
                found[name] = pinned, inner if inner and inner.git.has(pinned) else None
        return found

    def _first_commit(self) -> str:
        """A repository with no commit gets an empty one to build on: always the same, and on no branch."""
        tree = self.git("mktree")
        who = f"{self.source.author} 0 +0000"
        text = f"tree {tree}\nauthor {who}\ncommitter {who}\n\nStart the repository\n"
        return self.git("hash-object", "-t", "commit", "-w", "--stdin", stdin=text.encode(errors="replace"))


def open_repository(name: str) -> Repository:
    """`name` is a URL, a path, or empty for the repository around the current directory."""
    if URL.match(name) and not Path(name).exists():
        return _open_url(name)
    path = Path(name).expanduser().resolve()
    if not path.is_dir():
        raise InputError(f"there is no directory {path}. `repo` is a path from the current directory, a URL or `none`.")
    repository = open_local(path)
    if name not in ("", ".") and path != Path(repository.source.location):
        raise InputError(f"{path} is not the root of a repository. Did you mean {repository.source.location}?")
    return repository


def open_local(path: Path) -> Repository:
    git = Git.as_user(path)
    try:
        asked = ("--is-bare-repository", "--show-object-format", "--path-format=absolute", "--git-common-dir")
        is_bare, object_format, git_dir = git("rev-parse", *asked).split("\n", 2)
        root = git_dir if is_bare == "true" else git("rev-parse", "--show-toplevel")
    except GitError as error:
        problem = "is not in a git repository" if "not a git repository" in error.stderr else f"cannot be read: {error}"
        raise InputError(f"{path} {problem}. Go to one, name one in `repo`, or set `repo: none`.") from None
    git = Git.as_user(root)
    boundary = Path(git_dir, "shallow")
    shallow = boundary.read_text() if boundary.exists() else ""
    origin = git.maybe("remote", "get-url", "--push", "origin") or ""
    origin = without_password(origin) if URL.match(origin) or not origin else str(Path(root, origin).resolve())
    key = source_key(root, socket.gethostname(), shallow)
    source = Source(key, root, False, object_format, origin, shallow, checkouts=git.worktrees())
    if root in source.checkouts[1:]:
        source = replace(source, main_key=source_key(source.checkouts[0], socket.gethostname(), shallow))
    if origin:
        source = replace(source, remotes=remote_settings(git))
    form = "--format=%(objectname) %(refname) %(worktreepath)%00"
    listing = git("for-each-ref", form, "refs/heads", "refs/remotes")
    rows = [row.lstrip("\n").split(" ", 2) for row in listing.split("\0")[:-1]]
    current = (git.maybe("symbolic-ref", "--quiet", "HEAD") or "").removeprefix("refs/heads/")
    checked_out = {current, *(ref.removeprefix("refs/heads/") for _, ref, worktree in rows if worktree)}
    refs = {ref: commit for commit, ref, _ in rows}
    return Repository(_authored(source, git), git, refs, current, set() if is_bare == "true" else checked_out)


def _open_url(url: str) -> Repository:
    git = Git.as_user(".")
    try:
        listing = git("ls-remote", "--symref", "--", url, "HEAD", "refs/heads/*", "refs/tags/*")
    except GitError as error:
        raise UnfitError(f"Cannot read {without_password(url)}: check the URL and your access. {error}") from None
    rows = [line.split("\t") for line in listing.split("\n") if line]
    refs = {ref: commit for commit, ref in rows if not commit.startswith("ref: ")}
    default = next((commit.removeprefix("ref: refs/heads/") for commit, _ in rows if commit.startswith("ref: ")), "")
    source = Source(source_key(url), url, True, bundles.object_format(next(iter(refs.values()), "")), origin=url)
    clones = [Git.as_user(url.removeprefix("file://"))] if url.startswith("file://") else []
    clones += [git] if _name(git.maybe("remote", "get-url", "origin") or "") == _name(url) else []
    source = replace(source, checkouts=[path for clone in clones for path in clone.worktrees()])
    return Repository(_authored(source, git), git, refs, default)


def _name(url: str) -> str:
    """One repository has an HTTPS URL and an SSH URL, with and without `.git`."""
    return re.split("[/:]", url.rstrip("/"))[-1].removesuffix(".git")


def _authored(source: Source, git: Git) -> Source:
    identity = git.maybe("-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT") or ""
    author = re.match(r"(.+) <(.*)>", identity)
    return replace(source, author_name=author[1], author_email=author[2]) if author else source
