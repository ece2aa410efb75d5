"""What setup has made in one workspace, kept beside it between uses. There is one for each list of folders.

    setups.saved/in-place                       names the one whose files are in the workspace
    setups.saved/SETTINGS/FOLDERS/record.json
    setups.saved/SETTINGS/FOLDERS/0, 1, ...     the record's paths, in its order

A reset moves the files out, so whoever does not ask for setup finds a fresh clone.
"""

import contextlib
import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from inspan_core.globs import Globs
from inspan_core.run.run_settings import RunSettings
from inspan_worker.files import remove, vacate
from inspan_worker.workspace.given_files import GivenFiles
from inspan_worker.workspace.inventory import Inventory, put_right
from inspan_worker.workspace.prepared_files import content_of

MOST_SAVED = 4
RECORD = "record.json"


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def place_for(folder: Path, settings: RunSettings) -> Path:
    """Return where a workspace's folder has the setups of jobs with these settings."""
    name = digest(settings.setup, settings.setup_inputs, settings.keep, settings.env, settings.read, settings.write)
    return folder / "setups.saved" / name


@dataclass(frozen=True)
class SavedSetup:
    inputs: str
    """A digest of all that setup depended on."""
    made: dict[str, Inventory]
    rewritten: dict[str, str]
    """The content of tracked files that it wrote without changing them. It would undo any other."""

    def is_for(self, inputs: str, root: Path) -> bool:
        is_same = all(content_of(root / name) == content for name, content in self.rewritten.items())
        return is_same and self.inputs == inputs


class SavedSetups:
    def __init__(self, folder: Path, root: Path, settings: RunSettings) -> None:
        self._root = root
        self._keep = settings.keep
        self._place = place_for(folder, settings)
        self._in_place = self._place.with_name("in-place")

    @property
    def is_one_in_place(self) -> bool:
        return self._in_place.exists()

    def set_aside(self) -> None:
        """Call this before a reset. It forgets the setups of a job with other settings."""
        if self.is_one_in_place:
            home, root, names = json.loads(self._in_place.read_bytes())
            self._in_place.unlink()
            for number, name in enumerate(names):
                _move_out(Path(root, name), self._place.parent / home / str(number))
        if not self._place.exists():
            self.forget()

    def forget(self) -> None:
        remove(self._place.parent)

    def find(self, folders: Sequence[str]) -> SavedSetup | None:
        try:
            return SavedSetup(**json.loads((self._home(folders) / RECORD).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def bring_back(self, folders: Sequence[str], saved: SavedSetup, inputs: str, given: GivenFiles) -> bool:
        """Return whether all is back as setup left it. If not, forget it, but for its intact `keep` paths."""
        home = self._home(folders)
        places = {name: home / str(number) for number, name in enumerate(saved.made)}

        def is_fit(name: str) -> bool:
            return given.has_room_for(name) and put_right(places[name], saved.made[name])

        is_whole = saved.is_for(inputs, self._root) and all(map(is_fit, places))
        for name, place in places.items():
            if is_whole or (self._is_kept(name) and is_fit(name)):
                place.rename(vacate(self._root, name))
        if is_whole:
            self._mark_in_place(home, saved)
        else:
            remove(home)
        return is_whole

    def save(self, folders: Sequence[str], saved: SavedSetup) -> None:
        home = self._home(folders)
        remove(home)
        home.mkdir(parents=True)
        (home / RECORD).write_text(json.dumps(vars(saved)))
        self._mark_in_place(home, saved)
        others = sorted(set(self._place.iterdir()) - {home}, key=os.path.getmtime, reverse=True)
        for unused in others[MOST_SAVED - 1 :]:
            remove(unused)

    def _home(self, folders: Sequence[str]) -> Path:
        return self._place / digest(*folders)

    def _is_kept(self, name: str) -> bool:
        return bool(self._keep) and Globs(self._keep).matches(f"{name}/")

    def _mark_in_place(self, home: Path, saved: SavedSetup) -> None:
        unfinished = self._in_place.with_suffix(".new")
        entry = [str(home.relative_to(self._place.parent)), str(self._root.resolve()), list(saved.made)]
        unfinished.write_text(json.dumps(entry))
        unfinished.replace(self._in_place)


def _move_out(path: Path, place: Path) -> None:
    """What is gone, or behind a link that the last user made, will be missed when it is to come back."""
    if os.path.realpath(path.parent) == str(path.parent):
        with contextlib.suppress(OSError):
            path.rename(place)
