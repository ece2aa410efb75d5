"""The user's clone as files in the cache, made once on each host. A workspace then only copies them."""

import contextlib
import os
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

from filelock import FileLock

from inspan_core.git.git_cache import GitCache
from inspan_core.run.branch import Branch
from inspan_core.run.users_clone import UsersClone
from inspan_worker.files import Signature, make_folder, signature

CLONES = "clones"
MISSING = (FileNotFoundError, NotADirectoryError, IsADirectoryError)


@dataclass(frozen=True)
class CloneFiles:
    folder: Path
    clone: UsersClone

    @classmethod
    def of(cls, cache: GitCache, branch: Branch) -> Self:
        """They are made again where they are damaged, and where the cache has been: it may lack their objects."""
        folder = cache.path / CLONES / (branch.clone or "bare")
        cache.require(branch.start, branch.base or branch.start)
        generation = cache.generation
        clone = _read(folder, generation)
        if not clone:
            with FileLock(cache.folder / "clones.lock", poll_interval=0.005):
                clone = _read(folder, generation)
                if not clone:
                    clone = _with_objects(cache, branch)
                    _write(folder, {"start": branch.start.encode(), **_contents(clone, generation)})
        cache.count_on(clone.refs.values())
        return cls(folder, clone)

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
        named.update([start.read_text()], (_parse(start.parent) or UsersClone()).refs.values())
    return named


def _read(folder: Path, generation: int) -> UsersClone | None:
    return _read_if_sound(folder, generation, *(signature(folder / name) for name in NAMES))


@lru_cache(32)
def _read_if_sound(folder: Path, generation: int, *_: Signature) -> UsersClone | None:
    clone = _parse(folder)
    with contextlib.suppress(*MISSING):
        if clone and all((folder / name).read_bytes() == text for name, text in _contents(clone, generation).items()):
            return clone
    return None


def _parse(folder: Path) -> UsersClone | None:
    try:
        return UsersClone.from_json((folder / "clone.json").read_bytes())
    except (*MISSING, ValueError, TypeError, AttributeError):
        return None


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


def _contents(clone: UsersClone, generation: int) -> dict[str, bytes]:
    refs = (f"{clone.refs[ref]} {ref}\n" for ref in sorted(clone.refs, key=os.fsencode))
    texts = {
        "clone.json": clone.to_json(),
        "packed-refs": "# pack-refs with: sorted \n" + "".join(refs),
        "ignore": clone.ignore,
        "attributes": clone.attributes,
        "all-attributes": f"{clone.attributes}\n{clone.local_attributes}",
        "generation": str(generation),
    }
    return {name: os.fsencode(text) for name, text in texts.items()}


def _write(folder: Path, contents: dict[str, bytes]) -> None:
    """Each file is replaced in one step, since other attempts may be using them."""
    make_folder(folder.parent)
    make_folder(folder)
    for name, content in contents.items():
        (folder / "unfinished").write_bytes(content)
        (folder / "unfinished").replace(folder / name)


NAMES = tuple(_contents(UsersClone(), 0))
