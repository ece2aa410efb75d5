"""A site: the directory, environment and sandbox in which one attempt or one landing runs its commands."""

import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

from inspan_core.run.run_settings import RunSettings
from inspan_worker.files import remove, vacate
from inspan_worker.held_lease import HeldLease
from inspan_worker.login import Login
from inspan_worker.process.environment import environment, registry_logins
from inspan_worker.process.guard import Guard
from inspan_worker.process.masker import Masker, secrets_in
from inspan_worker.process.nesting.nested_agents import NestedAgents
from inspan_worker.process.nesting.shims import write_shims
from inspan_worker.sandbox.layout import Layout
from inspan_worker.sandbox.sandbox import Mount, Sandbox
from inspan_worker.workspace.workspace import Workspace

LINES = Path(__file__).with_name("lines.bash")
SHOWN_CHARACTERS = 8000
LEAST_PATIENCE_S = 4


@dataclass(frozen=True)
class Red:
    """A command that failed."""

    command: str
    status: int | None
    output: str

    @property
    def summary(self) -> str:
        ending = "timed out" if self.status is None else f"exited with {self.status}"
        last = self.output.strip().rpartition("\n")[2].strip()[:200]
        return f"`{self.command}` {ending}" + (f": {last}" if last else "")


class Shell:
    def __init__(self, hold: HeldLease, terms: RunSettings, workspace: Workspace | None, cleanup: ExitStack) -> None:
        self._hold, self._terms, self._cleanup = hold, terms, cleanup
        host = hold.host
        private = host.settings.home / "scratch" / secrets.token_hex(8)
        self.scratch = private / "shared"
        """It is made when a guard first needs it."""
        cleanup.callback(remove, private)
        cwd = workspace.path if workspace else private.with_suffix(".work")
        if not workspace:
            cwd.mkdir(0o700, parents=True)
            cleanup.callback(remove, cwd)

        checkouts = [Path(it) for it in (workspace.lane.source.checkouts if workspace else []) if os.path.exists(it)]
        env = environment(host.environ, terms, cwd, checkouts) | {"INSPAN_RUN": hold.lease.run}
        self.masker = Masker([*host.secrets(), *secrets_in(workspace.copied_settings() if workspace else {})])
        view = self._view = Layout(env, private, terms)

        def lay_out() -> Sandbox:
            # Gates have caches of their own, so that no agent can prepare what they install.
            caches = host.settings.home / "caches" / (workspace.pool if workspace else "agent")
            writable = [self.guard.scratch, cwd]
            sandbox = view.base([host.settings.home, *checkouts], caches).showing(writable, "write")
            return sandbox.showing(workspace.borrowed_objects() if workspace else [])

        sandbox = cache(lay_out) if host.is_sandboxed else None
        env |= {"TMPDIR": "/tmp", "UV_LINK_MODE": "copy"} if sandbox else {}
        patience_s = max(host.settings.lease_s, LEAST_PATIENCE_S)
        self.guard = self._own(Guard(cwd, env, scratch=self._make_scratch, patience_s=patience_s, sandbox=sandbox))
        self.binary_was_chosen = False
        self.last_output = ""

    @classmethod
    @contextmanager
    def open(cls, hold: HeldLease, terms: RunSettings, workspace: Workspace | None) -> Iterator[Self]:
        """When it closes, none of its processes is left."""
        with ExitStack() as cleanup:
            yield cls(hold, terms, workspace, cleanup)

    def set_up(self, timeout_s: float | None, watch: Callable[[], None]) -> Red | None:
        """Run the job's setup, which alone gets the passwords of package registries."""
        if not self._terms.setup:
            return None
        return self._run(
            self._child(registry_logins(self._hold.host.environ), self._view.for_setup),
            self._terms.setup,
            timeout_s,
            watch,
        )

    def run(self, command: str, timeout_s: float | None, watch: Callable[[], None]) -> Red | None:
        return self._run(self.guard, command, timeout_s, watch)

    def guard_for(self, login: Login | None, nested: NestedAgents, *, read_only: bool = False) -> Guard:
        """Return a guard for an agent: with its backend's login, and with shims for the agents that it may start."""
        host, binary = self._hold.host, nested.agent_binary
        path = host.environ.get("PATH", os.defpath)
        shims = write_shims(host.settings.home, path, nested.families, binary, nested.family)
        env = {"PATH": f"{shims.folder}{os.pathsep}{self.guard.env['PATH']}", "INSPAN_NESTING": str(self.scratch)}
        logins = [login] if login else []
        if nested.login and Path(binary).name in shims.programs:
            if nested.login not in logins:
                logins.append(nested.login)
            if nested.family:
                vacate(self.guard.scratch, f"{nested.family}.json").write_text(json.dumps(dict(nested.login.env)))

        def widen(sandbox: Sandbox) -> Sandbox:
            sandbox = sandbox.showing([shims.folder]).showing_programs([binary, *shims.programs.values()])
            for shown in logins:
                sandbox = self._view.for_login(sandbox, shown)
            return sandbox.plus([Mount(self.guard.cwd, "read")] if read_only else [])

        return self._child(env, widen)

    def _make_scratch(self) -> Path:
        self.scratch.parent.mkdir(0o700, parents=True, exist_ok=True)
        self.scratch.mkdir(exist_ok=True)
        return self.scratch

    def _run(self, guard: Guard, command: str, timeout_s: float | None, watch: Callable[[], None]) -> Red | None:
        while True:
            naps = self._hold.naps
            finished = self._hold.wait(guard.run(_shell(command, guard.env["PATH"]), timeout_s=timeout_s), watch)
            self.last_output = self.masker.mask(finished.output)[-SHOWN_CHARACTERS:]
            if finished.status == 0:
                return None
            if self._hold.naps == naps:  # else the guard may have ended it, or the network gone, while the worker slept
                return Red(command, finished.status, self.last_output)

    def _child(self, env: Mapping[str, str], widen: Callable[[Sandbox], Sandbox]) -> Guard:
        base = self.guard.sandbox
        return self._own(self.guard.child(self.guard.cwd, env, cache(lambda: widen(base())) if base else None))

    def _own(self, guard: Guard) -> Guard:
        self._cleanup.callback(lambda: guard.is_used and self._hold.host.complete(guard.close()))
        return guard


def _shell(command: str, path: str) -> list[str]:
    """A failure anywhere, in a pipeline or on an earlier line, fails the command."""
    if not (bash := shutil.which("bash", path=path)):
        return ["/bin/sh", "-ec", command]
    return [bash, "-eo", "pipefail", "-c", *([LINES.read_text(), "bash"] if "\n" in command else []), command]
