"""Reading and writing many files of the cache, each in one git command."""

import io
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from inspan_core.git.git import Git, joined

SCRATCH_REF = b"refs/inspan/merging"
# The pack that git writes on the way is unpacked at once, so only its objects need to reach the disk.
IMPORTING = {"core.ignoreCase": "false", "core.fsync": "-pack,loose-object", "fastimport.unpackLimit": "1000000"}


@dataclass(frozen=True)
class NewFile:
    mode: str
    content: bytes


def read_blobs(git: Git, names: Iterable[str]) -> dict[str, bytes]:
    """Each name is a blob's, or TREE:PATH. Those that stand for no file are left out."""
    wanted = list(dict.fromkeys(names))
    output = io.BytesIO(git.run("cat-file", "--batch", "-z", stdin=joined(wanted)).stdout)
    blobs = {}
    for name in wanted:
        start, missing = output.tell(), os.fsencode(f"{name} missing\n")
        if output.read(len(missing)) == missing:
            continue
        output.seek(start)
        *_, kind, size = output.readline().split()
        if not size.isdigit():  # a submodule, to a newer git
            continue
        content = output.read(int(size) + 1)[:-1]
        if kind == b"blob":
            blobs[name] = content
    return blobs


def with_files(git: Git, tree: str, files: Mapping[str, NewFile]) -> str:
    """Return a tree with these files. It needs no index, so the size of the repository does not matter."""
    if not files:
        return tree
    commands = [b"commit %s\ncommitter inspan <> 0 +0000\ndata 0" % SCRATCH_REF, b'M 040000 %s ""' % tree.encode()]
    for path, file in files.items():
        commands.append(b"M %s inline %s" % (file.mode.encode(), _quoted(path)))
        commands.append(b"data %d\n%s" % (len(file.content), file.content))
    commands += [b'ls ""', b"", b"reset %s" % SCRATCH_REF, b""]  # a ref that is reset to nothing is never written
    exact = git.configured(IMPORTING)
    return exact("fast-import", "--quiet", stdin=b"\n".join(commands)).split()[2]


def _quoted(path: str) -> bytes:
    return b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
