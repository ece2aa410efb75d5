"""The directory, environment and sandbox in which one attempt, or one clean checkout, runs its commands."""

import json
import os
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Self

from inspan_core.run.run_settings import RunSettings
from inspan_worker.files import vacate
from inspan_worker.in_use import temporary, using
from inspan_worker.login import Login
from inspan_worker.process.environment import environment, path_in, with_credentials
from inspan_worker.process.guard import Guard
from inspan_worker.process.host import Host
from inspan_worker.process.nesting.nested_agents import NestedAgents
from inspan_worker.process.nesting.shims import write_shims
from inspan_worker.process.toolchain import places_named, turned_to
from inspan_worker.sandbox.layout import Layout, home_of
from inspan_worker.sandbox.sandbox import Mount, Sandbox
from inspan_worker.workspace.siblings import Siblings, named_paths
from inspan_worker.workspace.workspace import Workspace

LEAST_PATIENCE_S = 4
SANDBOX_VARIABLES = {"TMPDIR": "/tmp", "UV_LINK_MODE": "copy"}
FACTS_FILE = "facts"


class Shell:
    """With no workspace, its commands run in an empty folder. `folder` is where in a workspace they start."""

    def __init__(
        self,
        host: Host,
        settings: RunSettings,
        workspace: Workspace | None,
        variables: Mapping[str, str],
        cleanup: ExitStack,
        *,
        takes_facts: bool,
        folder: str,
    ) -> None:
        self._host = host
        self._settings = settings
        self.workspace = workspace
        self._cleanup = cleanup
        self.is_open = True
        cleanup.callback(setattr, self, "is_open", False)
        self.faults = host.faults
        self.family = cleanup.enter_context(host.caps.family())
        self._guards: list[Guard] = []
        self._setup_guards: list[Guard] = []
        private = host.settings.home / "scratch" / secrets.token_hex(8)
        self._folders = cleanup.enter_context(ExitStack())
        """They go last, when no process is left in them."""
        self.scratch = private / "shared"
        """It is made when a guard first needs it."""
        self.facts_file = self.scratch / FACTS_FILE
        self.root = workspace.path if workspace else self._empty_folder(private.with_suffix(".work"))
        self._checkouts = workspace.users_checkouts() if workspace else []

        self._environ = turned_to(self.root, self._checkouts, host.environ)
        env = environment(self._environ, settings, self.root, self._checkouts)
        source = workspace.branch.source if workspace else None
        read = named_paths(settings.read, home_of(env), source)
        write = named_paths(settings.write, home_of(env), source)
        self._layout = Layout(env, private, read, write)
        self._path = env["PATH"]
        env = env | {"PATH": path_in(self.root, folder, self._path)} | dict(variables)
        if workspace:
            env["INSPAN_BASE"] = workspace.branch.base or workspace.branch.start
        if takes_facts:
            env["INSPAN_FACTS"] = str(self.facts_file)
        if host.is_sandboxed:
            env |= SANDBOX_VARIABLES
        guard = Guard(
            self.root / folder,
            env,
            root=self.root,
            scratch=cache(self._make_scratch),
            patience_s=max(host.settings.lease_s, LEAST_PATIENCE_S),
            sandbox=cache(self._sandbox) if host.is_sandboxed else None,
            family=self.family,
        )
        self.guard = self._closed_with_this(guard)
        """For gates. Setup and agents get more than it gives."""

    @classmethod
    @contextmanager
    def open(
        cls,
        host: Host,
        settings: RunSettings,
        workspace: Workspace | None,
        variables: Mapping[str, str],
        *,
        takes_facts: bool = False,
        folder: str = "",
    ) -> Iterator[Self]:
        """When it closes, none of its processes is left."""
        with ExitStack() as cleanup:
            yield cls(host, settings, workspace, variables, cleanup, takes_facts=takes_facts, folder=folder)

    def guard_in(self, folder: str) -> Guard:
        """Return a guard like `guard`, for commands that start in any folder of the workspace."""
        if self.root / folder == self.guard.cwd:
            return self.guard
        env = {"PATH": path_in(self.root, folder, self._path)}
        return self._closed_with_this(self.guard.child(self.root / folder, env))

    def outside(self, path: Path) -> Path:
        """Return where a path that its commands use is on the worker's disk."""
        return self.guard.sandbox().outside(path) if self.guard.sandbox else path

    def setup_guard(self, folder: str = "") -> Guard:
        """Return a guard for the job's setup, which alone gets the passwords of package registries."""
        guard = self._child(self.guard_in(folder), with_credentials(self._environ), self._layout.for_setup)
        self._setup_guards.append(guard)
        return guard

    def has_setup_running(self) -> bool:
        """Whether setup has left a process, such as a database server."""
        return any(self._host.complete(guard.is_busy()) for guard in self._setup_guards)

    @property
    def has_lost_folders(self) -> bool:
        """Whether something that the worker gave its commands has been deleted or mended under them.

        They then fail in any way, or cannot start.
        """
        used = [guard for guard in self._guards if guard.is_used]
        given = [self.scratch] if used else []
        for guard in used:
            mounts = guard.sandbox().mounts if guard.sandbox else ()
            given += [mount.source or mount.path for mount in mounts if mount.mode in ("read", "write")]
        # A workspace answers for its own files, which an attempt may move away to keep them.
        ours = [path for path in given if path.is_relative_to(self._host.settings.home) and path != self.root]
        return not all(map(Path.exists, ours)) or bool(self.workspace and self.workspace.has_lost_objects)

    def private_folders(self) -> dict[Path, Path]:
        """Return the folders that the sandbox gives each shell anew, and where they are on the worker's disk."""
        places = {folder: self.outside(folder) for folder in (self._layout.home, Path("/tmp"))}
        return {folder: place for folder, place in places.items() if place.is_relative_to(self._layout.private)}

    def agent_guard(self, login: Login | None, nested: NestedAgents, *, read_only: bool = False) -> Guard:
        """Return a guard for an agent: with its backend's login, and with shims for the agents that it may start."""
        binary = nested.agent_binary
        path = self._host.environ.get("PATH", os.defpath)
        shims = write_shims(self._host.settings.home, path, nested.families, binary, nested.family)
        logins = [login] if login else []
        if nested.login and Path(binary).name in shims.programs:
            if nested.login not in logins:
                logins.append(nested.login)
            if nested.family:
                vacate(self.guard.scratch, f"{nested.family}.json").write_text(json.dumps(dict(nested.login.env)))

        def widen(sandbox: Sandbox) -> Sandbox:
            sandbox = sandbox.showing([shims.folder]).showing_programs([binary, *shims.programs.values()])
            for shown in logins:
                sandbox = self._layout.for_login(sandbox, shown)
            if read_only:
                sandbox = sandbox.plus([Mount(self.root, "read")])
            return sandbox

        env = {"PATH": f"{shims.folder}{os.pathsep}{self.guard.env['PATH']}", "INSPAN_NESTING": str(self.scratch)}
        return self._child(self.guard, env, widen)

    def _sandbox(self) -> Sandbox:
        home, workspace = self._host.settings.home, self.workspace
        # Gates have caches of their own, so that no agent can prepare what they install.
        caches = self._folders.enter_context(using(home / "caches" / (workspace.purpose if workspace else "agent")))
        scratch = self.guard.scratch  # first, since the layout puts files beside it
        sandbox = self._layout.base([home, *self._checkouts], caches, self.root, places_named(self._layout.env))
        sandbox = sandbox.showing([scratch, self.root], "write")
        if not workspace:
            return sandbox
        siblings = Siblings.of(self._settings, workspace.branch.source)
        return sandbox.showing(workspace.borrowed_objects()).showing_links(siblings.links(self.root))

    def _empty_folder(self, path: Path) -> Path:
        return self._folders.enter_context(temporary(path))

    def _make_scratch(self) -> Path:
        self._folders.enter_context(temporary(self.scratch.parent))
        self.scratch.mkdir(exist_ok=True)
        return self.scratch

    def _child(self, parent: Guard, env: Mapping[str, str], widen: Callable[[Sandbox], Sandbox]) -> Guard:
        base = parent.sandbox
        sandbox = cache(lambda: widen(base())) if base else None
        return self._closed_with_this(parent.child(parent.cwd, env, sandbox))

    def _closed_with_this(self, guard: Guard) -> Guard:
        def close() -> None:
            if guard.is_used:
                self._host.complete(guard.close())

        self._cleanup.callback(close)
        self._guards.append(guard)
        return guard
