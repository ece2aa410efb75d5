"""A bubblewrap sandbox: the machine read-only, with some places hidden, replaced or writable."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, Self

from inspan_core.errors import UnfitError
from inspan_worker.sandbox import apparmor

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
    mode: Literal["read", "write", "hidden", "link"]
    source: Path | None = None
    """What stands at `path` in its place, or what a link there leads to."""

    @property
    def arguments(self) -> list[str]:
        if self.mode == "link":
            return ["--symlink", str(self.source), str(self.path)]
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
            if not sandbox._shows(path) or (mode == "write" and path == path.resolve()):
                sandbox = sandbox.plus([Mount(path, mode)])
        return sandbox

    def showing_links(self, links: Mapping[Path, Path]) -> Self:
        """Show links as links. A mount in their place would also show what is hidden inside their targets."""
        forms = {form: links[link] for link in links for form in (link, link.parent.resolve() / link.name)}
        return self.plus(Mount(link, "link", target) for link, target in forms.items() if not self._shows(link))

    def showing_programs(self, programs: Iterable[str]) -> Self:
        paths = []
        for program in filter(os.path.isabs, programs):
            paths += _installation(Path(program))
        return self.showing(paths)

    def replacing(self, path: Path, copy: Path) -> Self:
        """Show a read-only copy in the place of a file, also where that is reached through a link."""
        mounted = {mount.path for mount in self.mounts if mount.mode != "link"}
        forms = {path.resolve(), *mounted.intersection([path, path.parent.resolve() / path.name])}
        return self.plus(Mount(form, "read", copy) for form in sorted(forms))

    def has(self, path: Path) -> bool:
        """Whether a command finds something at a path that exists outside."""
        mount = self._mount_of(path)
        if mount and mount.mode == "link" and path.resolve() != path:
            return self.has(path.resolve())
        if self.outside(path) != path and self.outside(path).exists():
            return True
        if any(mount.path.is_relative_to(path) and mount.mode != "hidden" for mount in self.mounts):
            return True
        return self._shows(path) and self._shows(path.resolve())

    def outside(self, path: Path) -> Path:
        mount = self._mount_of(path)
        if mount and mount.mode == "link" and path.resolve() != path:
            return self.outside(path.resolve())
        return mount.source / path.relative_to(mount.path) if mount and mount.source else path

    def command(self, argv: Sequence[str], cwd: Path) -> list[str]:
        sandbox = self.showing_programs(argv[:1])
        command = [self.bwrap, *BASE]
        for mount in sorted(sandbox.mounts, key=lambda mount: len(mount.path.parts)):
            command += mount.arguments
        return [*command, "--chdir", str(cwd), "--", *argv]

    def _shows(self, path: Path) -> bool:
        mount = self._mount_of(path)
        return not mount or not (mount.source or mount.mode == "hidden")

    def _mount_of(self, path: Path) -> Mount | None:
        inside = f"{path}/"
        above = [mount for mount in reversed(self.mounts) if inside.startswith(f"{mount.path}/")]
        return max(above, key=lambda mount: len(str(mount.path)), default=None)


def with_loader_variables_inside(command: Sequence[str], env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Have bubblewrap set them. It starts outside the sandbox, so it must load no library from a workspace."""
    bwrap, *arguments = command
    inside = {name: value for name, value in env.items() if name.startswith("LD_")}
    settings = [word for name, value in inside.items() for word in ("--setenv", name, value)]
    return [bwrap, *settings, *arguments], {name: value for name, value in env.items() if name not in inside}


def _installation(program: Path) -> list[Path]:
    """Return a program, with the package that it is part of."""
    real = program.resolve()
    packages = [folder for folder in real.parents if folder.name in ("node_modules", "prebuilds", "_bundled")]
    environments = [folder for folder in real.parents[1:2] if (folder / "pyvenv.cfg").exists()]
    return [program, *packages[-1:], *environments]


@dataclass(frozen=True)
class Bubblewrap:
    """The program if it works here, or else why not."""

    path: str | None
    problem: str = ""
    fix: str | None = None


@cache
def find_bubblewrap() -> Bubblewrap:
    bwrap = shutil.which("bwrap") or shutil.which("bwrap", path=os.path.dirname(sys.executable))
    if not bwrap:
        return Bubblewrap(None, "bubblewrap is not installed (Linux only: sudo apt install bubblewrap)")
    probe = subprocess.run([bwrap, *BASE, "--", "/bin/sh", "-c", ""], capture_output=True, stdin=subprocess.DEVNULL)
    if not probe.returncode:
        return Bubblewrap(bwrap)
    error = probe.stderr.decode(errors="replace").strip()
    problem = f"bubblewrap cannot run here ({error})"
    if apparmor.is_the_cause(error):
        return Bubblewrap(None, f"{problem}, because {apparmor.CAUSE}", apparmor.cure(bwrap))
    return Bubblewrap(None, problem)


def sandbox_state(setting: str) -> str:
    """Return `on`, `off`, or why there is none although INSPAN_SANDBOX is `auto`."""
    if setting == "off":
        return "off"
    found = find_bubblewrap()
    if found.path:
        return "on"
    if setting == "required":
        raise UnfitError(f"INSPAN_SANDBOX is `required`, but {found.problem}.", found.fix)
    return f"{found.problem}. {found.fix}" if found.fix else found.problem
