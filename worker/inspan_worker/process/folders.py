"""The folder of a workspace that a `dir` names. An agent may have removed it, or put a link in its place."""

import os
from pathlib import Path


def folder_problem(root: Path, folder: str) -> str | None:
    """Say why no command can start there."""
    if not Path(os.path.realpath(root / folder)).is_relative_to(root.resolve()):
        return f"{folder} leads out of the repository, through a symbolic link"
    if not os.path.isdir(root / folder):
        return f"the repository has no folder {folder}"
    return None


def is_unwritten(root: Path, folder: str) -> bool:
    """Whether the folder is yet to be filled, so that there is nothing to set up or to look for in it."""
    return bool(folder) and (folder_problem(root, folder) is not None or not any((root / folder).iterdir()))


def make_folder(root: Path, folder: str) -> None:
    """Create it, unless a file or a link is in the way."""
    path = root
    for name in Path(folder).parts:
        path /= name
        if not os.path.lexists(path):
            path.mkdir()
        elif folder_problem(root, str(path.relative_to(root))):
            return
