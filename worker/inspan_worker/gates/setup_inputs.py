"""All that setup is taken to depend on, as one digest."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from inspan_worker.process.folders import is_unwritten
from inspan_worker.process.guard import Guard
from inspan_worker.workspace.given_files import GivenFiles
from inspan_worker.workspace.prepared_files import content_of
from inspan_worker.workspace.saved_setups import digest

OF_ONE_USE = re.compile(r"PORT$|INSPAN_|AMPLIHACK_")
"""Variables that differ each time. They count only where the command names them."""
WORD = re.compile(r"[\w./+@-]+")


def inputs_digest(command: str, folders: Sequence[str], guard: Guard, given: GivenFiles, matching: list[str]) -> str:
    """`matching` are the files that `workspace.setup_inputs` finds."""
    words = WORD.findall(command)
    named = {os.path.normpath(os.path.join(folder, word)) for folder in folders for word in words}
    names = {*matching, *given.copies, *(named & given.tracked)}
    files = {name: _content_behind(given.root / name) for name in names}
    variables = {name: value for name, value in guard.env.items() if name in words or not OF_ONE_USE.match(name)}
    programs = [_version_of(word, guard) for word in words if "/" not in word]
    unwritten = [is_unwritten(given.root, folder) for folder in folders]
    return digest(command, files, given.submodules, variables, programs, unwritten, bool(guard.sandbox))


def _content_behind(path: Path) -> list[str]:
    return [content_of(path), content_of(Path(os.path.realpath(path))) if path.is_symlink() else ""]


def _version_of(program: str, guard: Guard) -> str:
    """Only the worker's own programs count: those in the workspace are what setup makes."""
    folders = [folder for folder in guard.env["PATH"].split(os.pathsep) if not Path(folder).is_relative_to(guard.root)]
    found = shutil.which(program, path=os.pathsep.join(folders))
    if not found:
        return ""
    status = os.stat(found)
    return f"{os.path.realpath(found)} {status.st_size} {status.st_mtime_ns}"
