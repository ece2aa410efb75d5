"""A bubblewrap sandbox: the machine read-only, with some places hidden, replaced or writable."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, Self

from inspan_core.errors import UnfitError

# Without --cap-drop, root could undo the mounts. The network stays, because agents need their model and packages.
BASE = (
    "--ro-bind",
    "/",
    "/",
    "--dev",
    "/dev",
    "--proc",
    "/proc",
    "--unshare-pid",
    "--unshare-ipc",
    "--cap-drop",
    "ALL",
)


@dataclass(frozen=True)
class Mount:
    path: Path
    mode: Literal["read", "write", "hidden"]
    source: Path | None = None
    """What stands at `path` in its place."""

    @property
    def arguments(self) -> list[str]:
        if self.mode == "hidden":
            if self.path.is_dir():
                return ["--tmpfs", str(self.path)]
            return ["--ro-bind", os.devnull, str(self.path)]
        flag = "--bind" if self.mode == "write" else "--ro-bind"
        return [flag, str(self.source or self.path), str(self.path)]


@dataclass(frozen=True)
class Sandbox:
    """The deepest mount decides about a path; of two at one path, the later."""

    bwrap: str
    mounts: tuple[Mount, ...] = ()

    def plus(self, mounts: Iterable[Mount]) -> Self:
        return type(self)(self.bwrap, (*self.mounts, *mounts))

    def showing(self, paths: Iterable[Path], mode: Literal["read", "write"] = "read") -> Self:
        """Show those of `paths` that exist and are not yet shown, and the targets of those that are links."""
        sandbox = self
        for path in sorted({form for given in paths if given.exists() for form in (given, given.resolve())}):
            # A link that can be seen needs no mount, and could not take one while its target is hidden.
            mount = sandbox._mount_of(path)
            is_shown = not mount or not (mount.source or mount.mode == "hidden")
            if not is_shown or (mode == "write" and path == path.resolve()):
                sandbox = sandbox.plus([Mount(path, mode)])
        return sandbox

    def showing_programs(self, programs: Iterable[str]) -> Self:
        paths = []
        for program in filter(os.path.isabs, programs):
            paths += _installation(Path(program))
        return self.showing(paths)

    def outside(self, path: Path) -> Path:
        mount = self._mount_of(path)
        return mount.source / path.relative_to(mount.path) if mount and mount.source else path

    def command(self, argv: Sequence[str], cwd: Path) -> list[str]:
        sandbox = self.showing_programs(argv[:1])
        command = [self.bwrap, *BASE]
        for mount in sorted(sandbox.mounts, key=lambda mount: len(mount.path.parts)):
            command += mount.arguments
        return [*command, "--chdir", str(cwd), "--", *argv]

    def _mount_of(self, path: Path) -> Mount | None:
        inside = f"{path}/"
        above = [mount for mount in reversed(self.mounts) if inside.startswith(f"{mount.path}/")]
        return max(above, key=lambda mount: len(str(mount.path)), default=None)


def _installation(program: Path) -> list[Path]:
    """Return a program, with the package that it is part of."""
    real = program.resolve()
    packages = [folder for folder in real.parents if folder.name in ("node_modules", "prebuilds", "_bundled")]
    environments = [folder for folder in real.parents[1:2] if (folder / "pyvenv.cfg").exists()]
    return [program, *packages[-1:], *environments]


@cache
def find_bubblewrap() -> tuple[str | None, str]:
    """Return the program if it works here, or else why not."""
    bwrap = shutil.which("bwrap") or shutil.which("bwrap", path=os.path.dirname(sys.executable))
    if not bwrap:
        return None, "bubblewrap is not installed (Linux only: sudo apt install bubblewrap)"
    probe = subprocess.run([bwrap, *BASE, "--", "/bin/sh", "-c", ""], capture_output=True, stdin=subprocess.DEVNULL)
    if probe.returncode:
        return None, f"bubblewrap cannot run here ({probe.stderr.decode(errors='replace').strip()})"
    return bwrap, ""


def sandbox_state(setting: str) -> str:
    """Return `on`, `off`, or why there is none although INSPAN_SANDBOX is `auto`."""
    if setting == "off":
        return "off"
    bwrap, problem = find_bubblewrap()
    if not bwrap and setting == "required":
        raise UnfitError(f"INSPAN_SANDBOX is `required`, but {problem}.")
    return "on" if bwrap else problem
