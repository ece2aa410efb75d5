"""What the sandbox shows of the machine. docs/security.md says the same in words."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import inspan_core
import inspan_worker
from inspan_core.errors import UnfitError
from inspan_core.run.run_settings import RunSettings
from inspan_core.urls import without_password
from inspan_worker.files import vacate
from inspan_worker.sandbox.logins import LoginPlaces
from inspan_worker.sandbox.sandbox import Mount, Sandbox, find_bubblewrap

TOOLCHAINS = """
    .asdf .bun .cargo/bin .cargo/env .deno .dotnet .fnm .gem .ghcup .nodenv .nvm .opam .pyenv .rbenv .rustup .rvm .rye
    .sdkman .volta .tool-versions .config/mise .local/bin .local/lib .local/pipx .local/share/claude .local/share/fnm
    .local/share/mise .local/share/pipx .local/share/uv/python .local/share/uv/tools .cache/ms-playwright go/bin
"""
CACHES = ".cache .npm .cargo/registry .cargo/git .gradle .m2/repository .local/share/pnpm/store go/pkg"
REGISTRY_SETTINGS = (
    ".npmrc .yarnrc .yarnrc.yml .pip/pip.conf .config/pip/pip.conf .config/uv/uv.toml .cargo/config.toml"
)
REGISTRY_LOGINS = ".netrc .cargo/credentials.toml .m2/settings.xml .gradle/gradle.properties .config/pypoetry/auth.toml"
PATH_VARIABLES = re.compile(
    r"CERT|CAFILE|CAINFO|CA_BUNDLE|_ROOT$|_DIR$|^(JAVA|RUSTUP|VOLTA)_HOME$|^GOROOT$|FIND_LINKS$", re.I
)
SETTINGS = re.compile(r"settings|hooks|plugins|agents|commands|skills|rules|\.(md|sh|py|js|toml)$")
SECRET_LINE = re.compile(r"^[^=\n]*(auth|token|password)[^=\n]*[=:].*$", re.IGNORECASE | re.MULTILINE)


class Layout:
    def __init__(self, env: Mapping[str, str], private: Path, terms: RunSettings) -> None:
        """`private` is a directory for what stands in for the home directory and /tmp."""
        self.env = env
        self.private = private
        self.home = Path(env.get("HOME") or Path.home())
        self._read, self._write = self._named(terms.read), self._named(terms.write)

    def base(self, hidden: list[Path], caches: Path) -> Sandbox:
        """Return what every command sees, but for its workspace."""
        bwrap, _ = find_bubblewrap()
        assert bwrap
        replaced = {"/tmp": "tmp", "/var/tmp": "tmp", **({str(self.home): "home"} if self.home != Path("/") else {})}
        stand_ins = [
            self._stand_in(Path(path), self.private / name) for path, name in replaced.items() if os.path.isdir(path)
        ]
        # A read-only mount does not stop a connection to a socket, such as Docker's.
        elsewhere = [Path("/run"), Path("/home"), Path("/root"), *hidden]
        sandbox = Sandbox(
            bwrap, (*(Mount(it.resolve(), "hidden") for it in elsewhere if os.path.exists(it)), *stand_ins)
        )
        if self.home.is_dir():
            sandbox = sandbox.plus(
                self._stand_in(self.home / it, caches / it.replace("/", "-")) for it in CACHES.split()
            )
        if os.path.isabs(cache_home := self.env.get("XDG_CACHE_HOME", "")):
            with contextlib.suppress(OSError):  # in the sandbox a program could not create it
                os.makedirs(cache_home, 0o700, exist_ok=True)
                sandbox = sandbox.plus([self._stand_in(Path(cache_home), caches / ".cache")])
        private = [*hidden, self.home / ".local", self.home / ".cargo", Path("/tmp")]
        too_wide = {*private, *(folder for path in private for folder in path.parents)}
        tools = [path for path in self._toolchains() if path not in too_wide]
        sandbox = sandbox.showing([*tools, Path("/etc/resolv.conf"), Path("/run/current-system")])
        self._copy_registry_settings()
        return sandbox.showing(self._read).showing(self._write, "write")

    def for_setup(self, sandbox: Sandbox) -> Sandbox:
        files = [self.home / name for name in f"{REGISTRY_SETTINGS} {REGISTRY_LOGINS}".split()]
        return sandbox.showing([*files, *filter(Path.is_absolute, [Path(self.env.get("PIP_CONFIG_FILE", ""))])])

    def for_login(self, sandbox: Sandbox, places: LoginPlaces) -> Sandbox:
        """A login is used in place, since its token is refreshed there. The rest of its folder is not the agent's."""
        for folder in filter(Path.is_dir, places.folders):
            private = self.private / "login" / folder.name
            if places.holds_login:
                _reserve(folder, places.settings)
                sandbox = sandbox.showing([folder], "write")
            else:
                sandbox = sandbox.plus([self._stand_in(folder, private)])
            for entry in folder.resolve().iterdir():
                if SETTINGS.search(entry.name) and "mcp" not in entry.name:
                    sandbox = sandbox.showing([entry]) if entry.is_symlink() else sandbox.plus([Mount(entry, "read")])
                elif not places.holds_login or entry.is_symlink() or "lock" in entry.name:
                    continue
                elif entry.is_dir():
                    sandbox = sandbox.plus([self._stand_in(entry, private / entry.name)])
                elif re.search("history|mcp|backup", entry.name):
                    sandbox = sandbox.plus([Mount(entry, "hidden")])
        for path, text in places.excerpts.items():
            if sandbox.outside(path) != path:
                vacate(self.private, str(sandbox.outside(path).relative_to(self.private))).write_text(text)
        return sandbox.showing(places.files)

    def _toolchains(self) -> Iterator[Path]:
        yield from (self.home / name for name in TOOLCHAINS.split())
        yield from map(Path, (sys.prefix, sys.base_prefix, *inspan_core.__path__, *inspan_worker.__path__))
        yield from (Path(it) for name, it in self.env.items() if PATH_VARIABLES.search(name) and os.path.isabs(it))
        for folder in map(Path, filter(os.path.isabs, self.env["PATH"].split(os.pathsep)[1:])):
            yield folder
            if folder.name == "bin" and any((folder.parent / name).exists() for name in ("lib", "node_modules")):
                is_project = any((folder.parent / name).exists() for name in (".git", ".env"))
                yield from (folder.parent / "lib", folder.parent / "node_modules") if is_project else [folder.parent]

    def _named(self, names: list[str]) -> list[Path]:
        paths = [self.home / name.removeprefix("~/") for name in names]
        if missing := [str(path) for path in paths if not path.exists()]:
            raise UnfitError(f"workspace.read or workspace.write names {missing[0]}, which the worker does not have.")
        return paths

    def _copy_registry_settings(self) -> None:
        """An agent's own installs need the user's mirrors and certificates, but not the passwords."""
        for name in REGISTRY_SETTINGS.split():
            if (self.home / name).is_file():
                text = SECRET_LINE.sub(
                    "", re.sub(r"\w+://\S+", lambda url: without_password(url[0]), (self.home / name).read_text())
                )
                (self.private / "home" / name).parent.mkdir(parents=True, exist_ok=True)
                (self.private / "home" / name).write_text(text)

    @staticmethod
    def _stand_in(path: Path, source: Path) -> Mount:
        source.mkdir(parents=True, exist_ok=True)
        return Mount(path.resolve(), "write", source)


def _reserve(folder: Path, settings: Mapping[str, str]) -> None:
    """Only a file that exists can be made read-only. If an agent created one, its hooks would run as the user."""
    for name, empty in settings.items():
        with contextlib.suppress(OSError), (folder / name).open("x") as file:
            file.write(empty)
