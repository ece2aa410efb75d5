"""The attribute `merge`, as the user's git would see it. In the bare cache, git reads none from a commit."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path, PurePosixPath

from inspan_core.git.git import Git, joined
from inspan_core.run.users_clone import UsersClone
from inspan_worker.files import vacate

NAME = ".gitattributes"
TEXT = ("unspecified", "set", "text")
NOT_TEXT = ("unset", "binary")
GLOBAL, LOCAL = ".git/info/global-attributes", ".git/info/attributes"


def files_above(paths: Iterable[str]) -> list[str]:
    """Return where the attributes of these paths can be."""
    return sorted({str(folder / NAME) for path in paths for folder in PurePosixPath(path).parents})


@lru_cache(32)
def files_in(git_dir: Path, commit: str) -> dict[str, bytes]:
    """Return all the attribute files of a commit."""
    found = Git.isolated(git_dir).run("grep", "-zae", "", commit, "--", f":(glob)**/{NAME}", ok=(0, 1)).stdout
    files: dict[str, bytes] = {}
    while found:
        name, _, found = found.partition(b"\0")
        line, _, found = found.partition(b"\n")
        path = os.fsdecode(name).removeprefix(f"{commit}:")
        files[path] = files.get(path, b"") + line + b"\n"
    return files


def merge_attributes(files: Mapping[str, bytes], clone: UsersClone, paths: Iterable[str]) -> dict[str, str]:
    """Return the attribute of each path that has one. `files` are the repository's attribute files."""
    paths = tuple(paths)
    texts = {name: files[name] for name in files_above(paths) if name in files}
    texts |= {GLOBAL: os.fsencode(clone.attributes), LOCAL: os.fsencode(clone.local_attributes)}
    if not any(b"merge" in text or b"binary" in text for text in texts.values()):
        return {}
    return _ask_git(tuple(texts.items()), paths)


@lru_cache(256)
def _ask_git(texts: tuple[tuple[str, bytes], ...], paths: tuple[str, ...]) -> dict[str, str]:
    """Ask in a repository that has nothing but these files. No driver is set up there, so none can run."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for name, text in (*texts, (".git/HEAD", b"ref: refs/heads/none\n")):
            if name in (GLOBAL, LOCAL, ".git/HEAD") or {"..", ".git"}.isdisjoint(name.lower().split("/")):
                vacate(root, name).write_bytes(text)
        for name in ("objects", "refs"):
            (root / ".git" / name).mkdir()
        git = Git(root, Git.isolated(root / ".git").env).using(GIT_WORK_TREE=root, GIT_ATTR_NOSYSTEM="1")
        git = git.configured({"core.attributesFile": str(root / GLOBAL)})
        listing = git.names("check-attr", "-z", "--stdin", "merge", stdin=joined(paths))
    return {path: value for path, value in zip(listing[::3], listing[2::3], strict=True) if value not in TEXT}
