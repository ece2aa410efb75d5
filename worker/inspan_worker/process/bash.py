"""Which bash runs gates. macOS comes with 3.2, under which a failing gate can pass."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from inspan_core.errors import UnfitError

OLDEST_SOUND = (4, 1)
USUAL_FOLDERS = (
    "/opt/homebrew/bin",
    "/usr/local/bin",
    "/opt/local/bin",
    "~/.nix-profile/bin",
    "/run/current-system/sw/bin",
)
CURE = "Install a newer one, as with `brew install bash`. It need not be first on PATH."
MORE_THAN_ONE_COMMAND = re.compile(r"[;\n]")
# Under its -e, a failure of `[[ ]]`, `(( ))`, a subshell, a pipeline or a block's redirection may not end a script.
# Nor does it warn of an open heredoc, by which gates/lines.bash knows that a line goes on.
MISREAD = re.compile(r"\[\[|(?<!\$)(?<!\$\()\(|<<|(?<!\|)\|(?!\|)|(\sdone|\sfi|\s\})\s*[<>]")


@dataclass(frozen=True)
class Bash:
    path: str
    version: tuple[int, ...]

    @property
    def is_old(self) -> bool:
        return self.version < OLDEST_SOUND

    @property
    def label(self) -> str:
        return f"{self.path} is bash {'.'.join(map(str, self.version))}"

    def misreads(self, command: str) -> bool:
        """A command alone ends with its own status, so it means the same under any bash."""
        return self.is_old and bool(MORE_THAN_ONE_COMMAND.search(command.strip()) and MISREAD.search(command))

    def require_for(self, command: str) -> None:
        if self.misreads(command):
            raise UnfitError(f"{self.label}, under which a part of `{command}` could fail unnoticed.", CURE)


@cache
def find_bash() -> Bash | None:
    """Look along this process's PATH. A workspace's leads to an agent's programs, which must not run from here."""
    return best_bash([*os.get_exec_path(), *map(os.path.expanduser, USUAL_FOLDERS)])


def best_bash(folders: Iterable[str]) -> Bash | None:
    """Return the first that is new enough, or else the first."""
    old = None
    for folder in filter(os.path.isabs, folders):
        path = shutil.which("bash", path=folder)
        bash = _examine(path) if path else None
        if bash and not bash.is_old:
            return bash
        old = old or bash
    return old


def require_bash_for(commands: Iterable[str]) -> None:
    """Raise UnfitError for a gate or a setup that would not mean here what it means elsewhere."""
    for command in filter(None, commands):
        if bash := find_bash():
            bash.require_for(command)


def _examine(path: str) -> Bash | None:
    try:
        said = subprocess.run([path, "--version"], capture_output=True, stdin=subprocess.DEVNULL).stdout
    except OSError:  # such as one that was built for another processor
        return None
    version = re.search(rb"(\d+)\.(\d+)", said)
    return Bash(path, tuple(map(int, version.groups()))) if version else None
