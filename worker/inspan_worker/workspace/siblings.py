"""The paths of `workspace.read` and `workspace.write`, and links to them where the user's checkout has them.

A Cargo path, a Go replace or an npm `file:` reaches out of the repository with `../`.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from inspan_core.errors import UnfitError
from inspan_core.run.run_settings import RunSettings
from inspan_core.run.source import Source
from inspan_worker.files import remove, vacate

UP = ".."


def named_paths(names: Iterable[str], home: Path, source: Source | None) -> list[Path]:
    """Return where these are on this machine. With no repository, a way out of one means nothing."""
    paths = []
    for name in names:
        if _steps_up(name) and not source:
            continue
        path = _locate(name, home, _checkout_of(source) if source else None)
        if not os.path.exists(path):
            named = name if name == str(path) else f"{name}, that is {path}"
            problem = f"workspace.read or workspace.write names {named}, which the worker does not have."
            raise UnfitError(problem, "Put it there.")
        paths.append(path)
    return paths


@dataclass(frozen=True)
class Siblings:
    targets: dict[str, Path]
    """By their way from the repository's root, which starts with `..`."""

    @classmethod
    def of(cls, settings: RunSettings, source: Source) -> Self:
        checkout = _checkout_of(source)
        if not checkout:
            return cls({})
        targets: dict[str, Path] = {}
        for name in [*settings.read, *settings.write]:
            path = _locate(name, Path.home(), checkout)
            if not _steps_up(name):
                path = Path(os.path.realpath(path.parent), path.name)
            if path in checkout.parents:
                targets |= {os.path.relpath(other, checkout): other for other in _beside(checkout, path)}
            elif _is_near(path, checkout) or (_steps_up(name) and not path.is_relative_to(checkout)):
                way = os.path.normpath(name) if _steps_up(name) else os.path.relpath(path, checkout)
                targets[way] = path
        # What lies in another is reached through that one's link.
        outermost = [way for way in targets if not any(str(above) in targets for above in Path(way).parents)]
        return cls({way: targets[way] for way in outermost})

    def room_in(self, folder: Path) -> Path:
        """Return a place for a workspace, so deep in its own folder that no way up leaves that."""
        depth = max(map(_steps_up, self.targets), default=0)
        if not depth:
            return folder
        room = folder.joinpath(f"up-{depth}", *["_"] * (depth - 1))
        room.mkdir(parents=True, exist_ok=True)
        return room

    def links(self, workspace: Path) -> dict[Path, Path]:
        """Return the target of each link."""
        links = {Path(os.path.normpath(workspace / way)): target for way, target in self.targets.items()}
        for link, target in links.items():
            if link.is_relative_to(workspace) or link in workspace.parents:
                raise UnfitError(f"{target} has the name of the repository's workspace.", "Rename one of them.")
        return links

    @contextmanager
    def linked(self, workspace: Path, folder: Path) -> Iterator[None]:
        """The links last only for this use of the workspace: the next run may name other paths, or none."""
        with ExitStack() as cleanup:
            for link, target in self.links(workspace).items():
                vacate(folder, str(link.relative_to(folder))).symlink_to(target)
                cleanup.callback(remove, link)
            yield


def _checkout_of(source: Source) -> Path | None:
    if source.is_url:
        return Path(source.checkouts[0]) if source.checkouts else None
    return Path(source.location)


def _locate(name: str, home: Path, checkout: Path | None) -> Path:
    if not _steps_up(name):
        return Path(os.path.normpath(home / name.removeprefix("~/")))
    if not checkout:
        problem = f"workspace.read or workspace.write names {name}, but a URL has no checkout for that to be beside."
        raise UnfitError(problem, "Name a clone in `repo`.")
    return Path(os.path.normpath(checkout / name))


def _steps_up(way: str) -> int:
    return Path(os.path.normpath(way)).parts.count(UP)


def _is_near(path: Path, checkout: Path) -> bool:
    """Nobody writes a relative path that leads through the file system's root."""
    return path.parts[:2] == checkout.parts[:2] and not path.is_relative_to(checkout)


def _beside(checkout: Path, top: Path) -> Iterator[Path]:
    """Yield all that is in a folder above the checkout, but for the way down to the checkout."""
    for step in (checkout, *checkout.parents):
        if step == top:
            return
        if os.access(step.parent, os.R_OK):
            yield from (entry for entry in step.parent.iterdir() if entry != step)
