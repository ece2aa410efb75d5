"""What the sandbox shows of the machine. docs/security.md says the same in words."""

import contextlib
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import inspan_core
import inspan_worker
from inspan_core.settings import Settings
from inspan_core.urls import without_password
from inspan_worker.files import vacate
from inspan_worker.login import Login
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
SETTINGS = re.compile(r"settings|hooks|plugins|agents|commands|skills|rules|\.(md|toml|(ba|z)?sh|py|[mc]?[jt]s|rb|pl)$")
PRIVATE_FILES = re.compile("history|mcp|backup")
SECRET_LINE = re.compile(r"^[^=\n]*(auth|token|password)[^=\n]*[=:].*$", re.IGNORECASE | re.MULTILINE)


def home_of(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


class Layout:
    def __init__(self, env: Mapping[str, str], private: Path, read: list[Path], write: list[Path]) -> None:
        """`private` is a directory for what stands in for the home directory and /tmp."""
        self.env = env
        self.private = private
        self.home = home_of(env)
        self._read = read
        self._write = write

    def base(self, hidden: list[Path], caches: Path, workspace: Path, named: Iterable[Path]) -> Sandbox:
        """Return what every command sees, but for its workspace. `named` is what toolchain variables point to."""
        bwrap = find_bubblewrap().path
        assert bwrap
        sandbox = Sandbox(bwrap, (*self._hiding(hidden), *self._private_folders(), *self._caches(caches)))
        too_wide = self._too_wide(hidden)
        tools = [path for path in self._toolchains(named) if os.path.exists(path) and path.resolve() not in too_wide]
        tools = [path for path in tools if not path.is_relative_to(workspace)]  # where it would be read-only
        sandbox = sandbox.showing([*tools, Path("/etc/resolv.conf"), Path("/run/current-system")])
        self._copy_registry_settings()
        return sandbox.showing(self._read).showing(self._write, "write")

    def for_setup(self, sandbox: Sandbox) -> Sandbox:
        files = [self.home / name for name in f"{REGISTRY_SETTINGS} {REGISTRY_LOGINS}".split()]
        pip_settings = Path(self.env.get("PIP_CONFIG_FILE", ""))
        if pip_settings.is_absolute():
            files.append(pip_settings)
        return sandbox.showing(files)

    def for_login(self, sandbox: Sandbox, login: Login) -> Sandbox:
        """A login is used in place, since its token is refreshed there. The rest of its folder is not the agent's."""
        for folder in filter(Path.is_dir, login.folders):
            private = self.private / "login" / folder.name
            if folder.is_symlink():  # as into a repository of dotfiles
                sandbox = sandbox.showing_links({folder: folder.resolve()})
            entries = list(folder.resolve().iterdir())
            # No mount protects a link, so a real folder with one among its settings is never writable.
            if login.in_place and not any(entry.is_symlink() and _is_setting(entry) for entry in entries):
                sandbox = self._in_place(sandbox, folder, login, private)
                continue
            sandbox = sandbox.plus([self._stand_in(folder, private)])
            for entry in entries:
                if _is_setting(entry):
                    sandbox = _read_only(sandbox, entry)
                elif login.in_place and entry.is_file() and not re.search(f"lock|{PRIVATE_FILES.pattern}", entry.name):
                    sandbox = sandbox.showing([entry], "write")
        for path, text in login.excerpts.items():
            stand_in = sandbox.outside(path)
            if stand_in != path:
                vacate(self.private, str(stand_in.relative_to(self.private))).write_text(text)
        return sandbox.showing(login.readable)

    def _in_place(self, sandbox: Sandbox, folder: Path, login: Login, private: Path) -> Sandbox:
        _reserve(folder, login.settings)
        sandbox = sandbox.showing([folder.resolve() if folder.is_symlink() else folder], "write")
        for entry in folder.resolve().iterdir():
            sandbox = _read_only(sandbox, entry) if _is_setting(entry) else self._withhold(sandbox, entry, private)
        return sandbox

    def _withhold(self, sandbox: Sandbox, entry: Path, private: Path) -> Sandbox:
        """Keep an entry of a real login folder from the agent, unless the login may need it."""
        if entry.is_symlink() or "lock" in entry.name:
            return sandbox
        if entry.is_dir():
            return sandbox.plus([self._stand_in(entry, private / entry.name)])
        if PRIVATE_FILES.search(entry.name):
            return sandbox.plus([Mount(entry, "hidden")])
        return sandbox

    @staticmethod
    def _hiding(hidden: list[Path]) -> Iterator[Mount]:
        """A read-only mount does not stop a connection to a socket, such as Docker's."""
        for folder in (Path("/run"), Path("/home"), Path("/root"), *hidden):
            if os.path.exists(folder):
                yield Mount(folder.resolve(), "hidden")

    def _private_folders(self) -> Iterator[Mount]:
        stand_ins = {Path("/tmp"): "tmp", Path("/var/tmp"): "tmp"}
        if self.home != Path("/"):
            stand_ins[self.home] = "home"
        for folder, name in stand_ins.items():
            if os.path.isdir(folder):
                yield self._stand_in(folder, self.private / name)

    def _caches(self, caches: Path) -> Iterator[Mount]:
        if self.home.is_dir():
            for name in CACHES.split():
                yield self._stand_in(self.home / name, caches / name.replace("/", "-"))
        cache_home = self.env.get("XDG_CACHE_HOME", "")
        if os.path.isabs(cache_home):
            with contextlib.suppress(OSError):  # in the sandbox a program could not create it
                os.makedirs(cache_home, 0o700, exist_ok=True)
                yield self._stand_in(Path(cache_home), caches / ".cache")

    def _too_wide(self, hidden: list[Path]) -> set[Path]:
        """Return what no toolchain may bring back whole: what is hidden or replaced, logins, and all above those."""
        in_home = [self.home / name for name in f".local/share .ssh {CACHES} {REGISTRY_LOGINS}".split()]
        shared = map(Path, ("/tmp", "/var/tmp", f"/run/user/{os.getuid()}"))
        real = [Path(os.path.realpath(path)) for path in (*hidden, *in_home, *shared, self.home)]
        return {above for path in real for above in (path, *path.parents)}

    def _toolchains(self, named: Iterable[Path]) -> Iterator[Path]:
        for path in named:
            yield path
            yield from _libraries_beside(path.parent)
        for name in TOOLCHAINS.split():
            yield self.home / name
        yield from map(Path, (sys.prefix, sys.base_prefix, *inspan_core.__path__, *inspan_worker.__path__))
        for name, value in self.env.items():
            if PATH_VARIABLES.search(name) and os.path.isabs(value):
                yield Path(value)
        for folder in self.env["PATH"].split(os.pathsep):
            if os.path.isabs(folder):
                yield Path(folder)
                yield from _libraries_beside(Path(folder))

    def _copy_registry_settings(self) -> None:
        """An agent's own installs need the user's mirrors and certificates, but not the passwords."""
        for name in REGISTRY_SETTINGS.split():
            original, copy = self.home / name, self.private / "home" / name
            if not original.is_file():
                continue
            text = re.sub(r"\w+://\S+", lambda url: without_password(url[0]), original.read_text())
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(SECRET_LINE.sub("", text))

    @staticmethod
    def _stand_in(path: Path, source: Path) -> Mount:
        source.mkdir(parents=True, exist_ok=True)
        return Mount(path.resolve(), "write", source)


@contextlib.contextmanager
def preview(environ: Mapping[str, str], checkouts: Iterable[Path], login: Login) -> Iterator[Sandbox | None]:
    """Yield what an agent's sandbox on this machine shows of the user's files, or None if it will have none."""
    settings = Settings.from_env(environ)
    if settings.url or settings.sandbox == "off" or not find_bubblewrap().path:
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="inspan-") as name:
        private = Path(name)
        layout = Layout({"PATH": os.defpath, **environ}, private, [], [])
        sandbox = layout.base([settings.home, *checkouts], private / "caches", private / "workspace", [])
        yield layout.for_login(sandbox, replace(login, settings={}))


def _libraries_beside(folder: Path) -> list[Path]:
    """Return what the programs in a `bin` folder need: their installation, or of a project only the libraries."""
    prefix = folder.parent
    libraries = [prefix / "lib", prefix / "node_modules"]
    if folder.name != "bin" or not any(map(os.path.exists, libraries)):
        return []
    if (prefix / ".git").exists() or (prefix / ".env").exists():
        return libraries
    return [prefix]


def _is_setting(entry: Path) -> bool:
    """Whether the runtime, or a helper that its settings name, may run it outside the sandbox."""
    is_program = entry.is_file() and os.access(entry, os.X_OK) and entry.suffix != ".json"
    return (is_program or bool(SETTINGS.search(entry.name))) and "mcp" not in entry.name


def _read_only(sandbox: Sandbox, entry: Path) -> Sandbox:
    if entry.is_symlink():
        return sandbox.showing([entry])
    return sandbox.plus([Mount(entry, "read")])


def _reserve(folder: Path, settings: Mapping[str, str]) -> None:
    """Only a file that exists can be made read-only. If an agent created one, its hooks would run as the user."""
    for name, empty in settings.items():
        with contextlib.suppress(OSError), (folder / name).open("x") as file:
            file.write(empty)
