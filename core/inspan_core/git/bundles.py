"""Code travels between machines as git bundles, each holding only what its prerequisites lack."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import IO

from inspan_core.git.git import Git, GitError

MAX_WORK_BYTES = 100 * 1024 * 1024
MOST_LOOSE_OBJECTS = 100  # as in `git fetch`


def write(git: Git, heads: Iterable[str], prerequisites: Iterable[str]) -> IO[bytes]:
    """Return a bundle, as a temporary file.

    The header is written here because `git bundle create` takes only refs, and these commits have none.
    """
    heads, prerequisites = list(heads), list(prerequisites)
    header = [
        "# v3 git bundle",
        f"@object-format={object_format(heads[0])}",
        *(f"-{commit} " for commit in prerequisites),
        *(f"{commit} refs/inspan/{commit}" for commit in heads),
    ]
    revisions = [*heads, *(f"^{commit}" for commit in prerequisites)]
    bundle = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - the caller closes it
    try:
        bundle.write("\n".join([*header, "", ""]).encode())
        listing = "\n".join([*revisions, ""]).encode()
        git.run("pack-objects", "--revs", "--thin", "--stdout", "-q", stdin=listing, stdout=bundle)
    except BaseException:
        bundle.close()
        raise
    bundle.seek(0)
    return bundle


def small(git: Git, heads: Iterable[str], prerequisites: Iterable[str]) -> bytes:
    """Return a bundle of work, which is stored in one piece."""
    with write(git, heads, prerequisites) as bundle:
        if (size := os.fstat(bundle.fileno()).st_size) > MAX_WORK_BYTES:
            raise GitError(
                f"the work is {size >> 20} MB packed, and the limit is {MAX_WORK_BYTES >> 20} MB. "
                "Add build output and data files to .gitignore."
            )
        return bundle.read()


def restore(git: Git, commit: str, find: Callable[[str], IO[bytes] | None], present: set[str]) -> None:
    """Bring a commit into a repository, with the chain of bundles below it.

    `find` returns a commit's bundle, or None if the commit is there. `present` holds the commits that are known to be
    there, and gains those that this finds or brings.
    """
    wanted = [commit]
    opened: dict[str, IO[bytes]] = {}
    with ExitStack() as on_failure:
        while wanted:
            commit = wanted[-1]
            if commit in opened:
                _unpack(git, opened.pop(commit))
            elif commit not in present and (bundle := find(commit)):
                opened[commit] = on_failure.enter_context(bundle)
                header = iter(bundle.readline, b"\n")
                wanted += [line[1:].split()[0].decode() for line in header if line.startswith(b"-")]
                continue
            present.add(wanted.pop())


def object_format(commit: str) -> str:
    return "sha256" if len(commit) == 64 else "sha1"


def _unpack(git: Git, rest: IO[bytes]) -> None:
    """Whoever finds a commit must also find its tree and its ancestors. A pack appears whole, and --strict writes
    loose objects from the leaves up. Small work goes loose, because each pack slows every later git command."""
    with rest, tempfile.TemporaryFile() as pack:
        shutil.copyfileobj(rest, pack)
        pack.seek(0)
        objects = int.from_bytes(os.pread(pack.fileno(), 4, 8))
        offline = git.using(GIT_NO_LAZY_FETCH="1")  # or a partial clone would fetch each file beside the changed ones
        loosely = ["-c", "core.fsync=loose-object", "-c", "core.fsyncMethod=batch", "unpack-objects", "--strict"]
        if objects > MOST_LOOSE_OBJECTS or offline.maybe(*loosely, stdin=pack) is None:
            os.lseek(pack.fileno(), 0, os.SEEK_SET)
            git("index-pack", "--stdin", "--fix-thin", stdin=pack)
