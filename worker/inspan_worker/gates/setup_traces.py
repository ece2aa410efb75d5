"""What setup does that no later use of the workspace could be given, so that it has to run each time."""

import re
import stat
from pathlib import Path

from inspan_worker.files import Signature, read_regular, signature
from inspan_worker.process.shell import Shell
from inspan_worker.workspace.given_files import GivenFiles
from inspan_worker.workspace.prepared_files import PreparedFiles, files_below

GIT_CONFIG = ".git/config"
MOST_CONFIG_BYTES = 1024 * 1024
# Hooks run from the user's clone, so nothing needs what husky or `pre-commit install` write.
UNNEEDED_IN_GIT = re.compile(r"\.git/(hooks/|index$|config$)")
HOOKS_PATH = re.compile(rb"^\s*hookspath\s*=.*\n", re.IGNORECASE | re.MULTILINE)
TOOLS_OWN = re.compile(r"compile-cache|hsperfdata_|/go/telemetry/|/\.local/state/|\.(lock|log)$")
"""What tools write for themselves in a home directory or in /tmp."""


class SetupTraces:
    """Make it before setup runs."""

    def __init__(self, shell: Shell, given: GivenFiles) -> None:
        self._shell = shell
        self._given = given
        self._files = PreparedFiles(given.root, self._from_reset())
        self._config = self._git_config()
        self._private = self._private_files()

    def first(self) -> str | None:
        """Say what setup has done, if there is any such thing."""
        for name in sorted(self._files.names | self._from_reset()):
            if not self._files.is_unchanged(name):
                return f"changes {name}"
        if self._git_config() != self._config:
            return f"changes {GIT_CONFIG}"
        for path, status in self._private_files().items():
            if status != self._private.get(path):
                return f"writes {path}, which the sandbox does not keep"
        return None

    def rewritten(self) -> dict[str, str]:
        """Return the content of each tracked file that setup has written."""
        return {name: content for name, content in self._files.written_again().items() if name in self._given.tracked}

    def _from_reset(self) -> set[str]:
        inner = (name for name in self._given.in_repositories() if not UNNEEDED_IN_GIT.match(name))
        return {*self._given.tracked, *self._given.copies, *inner}

    def _git_config(self) -> bytes:
        return HOOKS_PATH.sub(b"", read_regular(self._given.root / GIT_CONFIG, MOST_CONFIG_BYTES))

    def _private_files(self) -> dict[Path, Signature]:
        """Empty files and links are the sandbox's own, where it mounts things."""
        files: dict[Path, Signature] = {}
        for folder, stand_in in self._shell.private_folders().items():
            for name in files_below(stand_in):
                status = signature(stand_in / name)
                if status and stat.S_ISREG(status[0]) and status[2] and not TOOLS_OWN.search(f"/{name}"):
                    files[folder / name] = status
        return files
