"""Taking out of a cache all but the bases that have been used lately, and the work of runs that are going."""

import time
from pathlib import Path

from inspan_core.git.git import Git
from inspan_worker.files import remove
from inspan_worker.workspace.clone_files import CLONES, objects_named_in
from inspan_worker.workspace.recent_work import recent_commits

GROWTH = 1.1
"""Collecting copies all that stays, so it waits until that is worth while."""


def is_due(cache: Path, interval_s: float) -> bool:
    """The first look at a cache only notes its size."""
    if not (cache / CLONES).exists():  # no workspace has been made from it since
        return False
    record = cache / "collected"
    noted_kb = record.read_text() if record.exists() else ""
    if not noted_kb.isdecimal():
        record.write_text(str(_size_kb(cache)))
        return False
    return time.time() - record.stat().st_mtime >= interval_s and _size_kb(cache) > int(noted_kb) * GROWTH


def collect(cache: Path) -> None:
    """Call this while nobody uses it. Its objects are replaced as a whole, so no commit is left without its tree."""
    git, objects = Git.isolated(cache), cache / "objects"
    new, old = objects.with_suffix(".new"), objects.with_suffix(".old")
    remove(new)
    remove(old)
    (new / "pack").mkdir(parents=True)
    try:
        wanted = objects_named_in(cache / CLONES) | recent_commits(cache.parent)
        tips = "".join(f"{name}\n" for name in wanted - git.lacks(wanted)).encode()
        git("pack-objects", "--revs", "--all", "--delta-base-offset", "-q", str(new / "pack/pack"), stdin=tips)
        (cache / CLONES).rename(new / CLONES)  # each promises that its objects are here
        (cache / "HEAD").touch()  # by which each process knows that what it knew of the cache no longer holds
        objects.rename(old)
        new.rename(objects)
    finally:
        remove(new)
    for gone in (old, objects / CLONES):
        remove(gone)
    record = cache / "collected"
    if record.exists():
        _remove_lfs_files(cache, unused_since=record.stat().st_mtime)
    record.write_text(str(_size_kb(cache)))


def _remove_lfs_files(cache: Path, unused_since: float) -> None:
    for path in cache.glob("lfs/objects/*/*/*"):
        if path.stat().st_mtime < unused_since:
            remove(path)


def _size_kb(cache: Path) -> int:
    counts = dict(line.split(": ", 1) for line in Git.isolated(cache)("count-objects", "-v").split("\n"))
    lfs_bytes = sum(path.stat().st_size for path in cache.glob("lfs/objects/*/*/*"))
    clone_bytes = sum(path.stat().st_blocks * 512 for path in cache.glob(f"{CLONES}/*/*"))
    return int(counts["size"]) + int(counts["size-pack"]) + (lfs_bytes + clone_bytes) // 1024
