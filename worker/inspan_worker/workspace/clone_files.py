"""The user's clone as files in the cache, made once on each host. A workspace then only copies them."""

import os
import tempfile
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

from filelock import FileLock

from inspan_core.git.git_cache import GitCache
from inspan_core.run.branch import Branch
from inspan_core.run.users_clone import UsersClone

CLONES = "clones"


@dataclass(frozen=True)
class CloneFiles:
    folder: Path
    clone: UsersClone

    @classmethod
    def of(cls, cache: GitCache, branch: Branch) -> Self:
        folder = cache.path / CLONES / (branch.clone or "bare")
        cache.require(branch.start, branch.base or branch.start)
        if not folder.exists():
            with FileLock(cache.folder / "clones.lock", poll_interval=0.005):
                if not folder.exists():
                    _write(folder, _with_objects(cache, branch), branch.start)
        return cls(folder, _read(folder))

    @property
    def packed_refs(self) -> Path:
        return self.folder / "packed-refs"

    @property
    def config(self) -> dict[str, str]:
        """What makes the worker's git ignore and convert files as the user's does."""
        files = {"core.excludesFile": self.folder / "ignore", "core.attributesFile": self.folder / "attributes"}
        return self.clone.config | {name: str(path) for name, path in files.items()}

    @property
    def all_attributes(self) -> Path:
        return self.folder / "all-attributes"


def objects_named_in(clones: Path) -> set[str]:
    """Return the refs of all that are in this folder, and the start of the branch that each was made for."""
    named: set[str] = set()
    for start in clones.glob("*/start"):
        named.update([start.read_text()], _read(start.parent).refs.values())
    return named


@lru_cache(32)
def _read(folder: Path) -> UsersClone:
    return UsersClone.from_json((folder / "clone.json").read_bytes())


def _with_objects(cache: GitCache, branch: Branch) -> UsersClone:
    """Bring the objects of its refs into the cache. A remote may have dropped a ref since the job was submitted."""
    if not branch.clone:
        return UsersClone()
    clone = UsersClone.from_json(cache.run_blobs.users_clone(branch.clone), strictly=True)
    if not cache.source.is_url:
        cache.require(*clone.branch_tips)
        if clone.tags_bundle:
            cache.require(clone.tags_bundle)
        return clone
    if cache.git.lacks(clone.refs.values()):
        cache.fetch_all()
    gone = cache.git.lacks(clone.refs.values())
    return replace(clone, refs={ref: target for ref, target in clone.refs.items() if target not in gone})


def _write(folder: Path, clone: UsersClone, start: str) -> None:
    refs = (f"{clone.refs[ref]} {ref}\n" for ref in sorted(clone.refs, key=os.fsencode))
    texts = {
        "clone.json": clone.to_json(),
        "packed-refs": "# pack-refs with: sorted \n" + "".join(refs),
        "start": start,
        "ignore": clone.ignore,
        "attributes": clone.attributes,
        "all-attributes": f"{clone.attributes}\n{clone.local_attributes}",
    }
    folder.parent.mkdir(exist_ok=True)
    unfinished = Path(tempfile.mkdtemp(dir=folder.parent))
    for name, text in texts.items():
        (unfinished / name).write_bytes(os.fsencode(text))
    unfinished.rename(folder)
