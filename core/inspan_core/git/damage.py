"""Finding what is broken in a cache, and taking it out. All that is sound stays, since work may be nowhere else.

Each function returns whether it found anything. The caller has the cache's lock.
"""

import hashlib
import logging
import os
import re
import shutil
import time
import zlib
from pathlib import Path

from inspan_core.git.git import Git

OBJECT_NAME = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
LOCK_HELD_S = 1
"""Outside the cache's own lock, git only ever locks a ref, for a moment."""
CHUNK_BYTES = 1 << 16
SIGNS = re.compile(
    r"corrupt|bad (object|tree|config|ref|signature|index)|(object file|packfile|index file) |inflate"
    r"|(unable to|could not|cannot|failed to) (read|unpack|parse|traverse|normalize alternate)"
    r"|not a (git repository|valid object|tree)|invalid object|missing (blob|tree|commit|object)"
    r"|broken link|object directory|could not start|\.lock'|cache\.git|No such file.*\.index",
    re.IGNORECASE,
)

log = logging.getLogger(__name__)


def is_hinted_at(output: str) -> bool:
    """Whether a command's output has what git says of damage. That is reason to look, which reads every object."""
    return SIGNS.search(output) is not None


def mend_frame(path: Path, model: Path) -> bool:
    """Give it the folders and settings of `model`, which is a new and empty cache."""
    found = False
    for folder in (path, path / "objects", path / "objects/pack", path / "refs"):
        if not folder.is_dir():
            _remove(folder)
            folder.mkdir()
            found = True
    for derived in [*path.glob("objects/info/*"), *path.glob("objects/pack/multi-pack-index*")]:
        _remove(derived)
    for name in ("HEAD", "config", "shallow"):
        if not _is_sound(name, _read(path / name), _read(model / name)):
            _remove(path / name)
            if (model / name).exists():
                shutil.copy(model / name, path / name)
            found = True
    if Git.isolated(path).maybe("rev-parse", "--git-dir") is None:
        shutil.copy(model / "config", path / "config")
        found = True
    return found


def remove_stale_locks(path: Path) -> bool:
    locks = [*path.glob("*.lock"), *path.glob("refs/**/*.lock")]
    if locks:
        time.sleep(LOCK_HELD_S)
    stale = [lock for lock in locks if lock.exists()]
    for lock in stale:
        _remove(lock)
    return bool(stale)


def remove_bad_objects(git: Git) -> bool:
    """They have to go first: git never writes an object that seems to be there."""
    found = False
    for file in git.cwd.glob("objects/[0-9a-f][0-9a-f]/*"):
        name = file.parent.name + file.name
        if OBJECT_NAME.fullmatch(name) and not _holds(file, name):
            _remove(file)
            found = True
    for pack in {file.with_suffix(".pack") for file in git.cwd.glob("objects/pack/pack-*")}:
        if git.maybe("index-pack", "--verify", str(pack)) is None:
            _salvage(git, pack)
            found = True
    return found


def remove_bad_lfs_object(path: Path) -> bool:
    """Nothing would fail at it, so it is read before each use."""
    if not path.is_file() or _digest(path) == path.name:
        return False
    _remove(path)
    return True


def remove_bad_refs(git: Git) -> bool:
    """One ref that leads nowhere fails every fetch."""
    packed, found = git.cwd / "packed-refs", False
    refs = {}
    for line in os.fsdecode(_read(packed)).splitlines():
        target, _, ref = line.partition(" ")
        if OBJECT_NAME.fullmatch(target):
            refs[ref] = target
    if packed.exists() and git.maybe("for-each-ref", "--format=%(objectname)") is None:
        _remove(packed)
        for ref, target in refs.items():
            git.maybe("update-ref", ref, target, "")
        found = True
    for file in filter(Path.is_file, git.cwd.glob("refs/**/*")):
        refs[str(file.relative_to(git.cwd))] = os.fsdecode(_read(file)).strip()
    missing = git.lacks(filter(OBJECT_NAME.fullmatch, refs.values()))
    for ref, target in refs.items():
        if target in missing or not OBJECT_NAME.fullmatch(target):
            log.warning("%s in %s was damaged, and is removed. It read %.64r", ref, git.cwd, target)
            _remove(git.cwd / ref)
            git.maybe("update-ref", "-d", ref)
            found = True
    return found


def _is_sound(name: str, present: bytes, new: bytes) -> bool:
    if name == "config":  # to which Git LFS adds
        return present.startswith(new)
    if name == "shallow":  # to which a fetch may add
        commits = set(os.fsdecode(present).split())
        return all(map(OBJECT_NAME.fullmatch, commits)) and commits >= set(new.decode().split())
    return present == new


def _holds(file: Path, name: str) -> bool:
    """Whether a loose object has the content that its name stands for."""
    digest, inflater = hashlib.new("sha256" if len(name) == 64 else "sha1"), zlib.decompressobj()
    try:
        with file.open("rb") as source:
            while chunk := source.read(CHUNK_BYTES):
                digest.update(inflater.decompress(chunk))
    except (zlib.error, PermissionError, IsADirectoryError, FileNotFoundError):
        return False
    return inflater.eof and not inflater.unused_data and digest.hexdigest() == name


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _salvage(git: Git, pack: Path) -> None:
    """Where only its index is bad, all of it is saved."""
    for companion in set(pack.parent.glob(f"{pack.stem}.*")) - {pack}:
        _remove(companion)
    if git.maybe("index-pack", str(pack)) is None:
        _remove(pack)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except (FileNotFoundError, IsADirectoryError, PermissionError):
        return b""


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
