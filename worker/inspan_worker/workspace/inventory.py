"""All that is in one file or folder that setup made, in enough detail to show any later change."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from inspan_worker.files import remove
from inspan_worker.workspace.prepared_files import content_of

Inventory = dict[str, str]
"""A description of each path, from the top, which itself is ""."""


def inventory_of(top: Path) -> Inventory:
    return {name: _describe(path, status, _is_told_by_content(name, status)) for name, path, status in _walk(top)}


def put_right(top: Path, inventory: Inventory) -> bool:
    """Remove what has been added, such as a tool's cache, and return whether the rest is as it was."""
    found = 0
    try:
        for name, path, status in _walk(top):
            if name not in inventory:
                remove(Path(path))
            elif inventory[name] == _describe(path, status, inventory[name].startswith("content ")):
                found += 1
            else:
                return False
    except OSError:
        return False
    return found == len(inventory)


def _is_told_by_content(name: str, status: os.stat_result) -> bool:
    """A file's time of change also moves when it is renamed, and when uv or pnpm link it into another workspace."""
    return not name or status.st_nlink > 1


def _describe(path: str, status: os.stat_result, by_content: bool) -> str:
    if stat.S_ISDIR(status.st_mode):
        return f"folder {status.st_mode}"
    if stat.S_ISLNK(status.st_mode):
        target = os.readlink(path)
        return f"link {target} {os.path.isabs(target) and os.path.exists(target)}"
    if by_content:
        return f"content {status.st_mode} {content_of(Path(path))}"
    return f"status {status.st_ino} {status.st_size} {status.st_ctime_ns}"  # no program can set that time back


def _walk(top: Path) -> Iterator[tuple[str, str, os.stat_result]]:
    """Follow no link. The caller may remove what it is given."""
    waiting = [""]
    while waiting:
        name = waiting.pop()
        path = f"{top}{name}"
        status = os.lstat(path)
        yield name, path, status
        if stat.S_ISDIR(status.st_mode) and os.path.lexists(path):
            waiting += [f"{name}/{inner}" for inner in os.listdir(path)]
