"""Finding the commit hooks that are active in the user's checkout."""

import os
import stat
from dataclasses import replace
from pathlib import Path

from inspan.submit.planned_branch import PlannedBranch
from inspan_core.errors import InputError
from inspan_core.run.users_clone import HOOKS, OWN_HOOKS_FOLDER, UsersClone

MOST_HOOK_BYTES = 32 * 1024 * 1024


def with_hooks(clone: UsersClone, branch: PlannedBranch, folder: Path) -> UsersClone:
    """Hooks in the working tree run from the same place in a workspace, and all others from its `.git/hooks`."""
    active = [name for name in HOOKS if os.access(folder / name, os.X_OK)]
    if not active:
        return clone
    root = Path(branch.repository.source.location)
    tracked = {root / name for name in branch.repository.git.names("ls-tree", "-rz", "--name-only", branch.start)}
    is_in_tree = folder.is_relative_to(root) and not folder.is_relative_to(root / ".git")
    place = folder if is_in_tree else root / OWN_HOOKS_FOLDER

    paths = [path for path in _files_in(folder) if path not in tracked and path.suffix != ".sample"]
    if sum(map(os.path.getsize, paths)) > MOST_HOOK_BYTES:
        raise InputError(f"The hooks in {folder} exceed {MOST_HOOK_BYTES >> 20} MB. Set `hooks: false`.")
    files = {}
    for path in paths:
        name = path.relative_to(folder)
        if path.resolve() in tracked:
            files[str(name)] = stat.S_IFLNK, os.path.relpath(path.resolve(), (place / name).parent)
        else:
            files[str(name)] = path.stat().st_mode, os.fsdecode(path.read_bytes())
    return replace(clone, hooks=active, hooks_folder=str(place.relative_to(root)), hook_files=files)


def _files_in(folder: Path) -> list[Path]:
    """A folder of hooks may be a clone itself, as among dotfiles."""
    return sorted(path for path in folder.rglob("*") if path.is_file() and ".git" not in path.relative_to(folder).parts)
