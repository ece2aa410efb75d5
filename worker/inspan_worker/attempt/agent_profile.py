"""Which agent an attempt runs, and who pays for it."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from inspan_core.job.spec import Spec
from inspan_core.run.branch import Branch
from inspan_core.run.reason import Reason
from inspan_core.run.run_settings import RunSettings
from inspan_worker import backends
from inspan_worker.backends import BackendInfo
from inspan_worker.backends.protocol import Setup
from inspan_worker.instructions.project import Machine
from inspan_worker.login import Login
from inspan_worker.process.guard import Guard
from inspan_worker.process.host import Host
from inspan_worker.process.shell import Shell

NO_BINARY = Reason(
    "no_agent_binary", f"AMPLIHACK_AGENT_BINARY is not set, so nested agents will use {backends.DEFAULT_AGENT_BINARY}."
)


@dataclass(frozen=True)
class AgentProfile:
    backend: str
    info: BackendInfo
    login: Login
    model: str | None
    agent_binary: str
    binary_was_chosen: bool
    environ: Mapping[str, str]
    """The worker's, where logins are found."""
    machine: Machine

    @classmethod
    def choose(cls, backend: str, spec: Spec, host: Host, branch: Branch | None) -> Self:
        """Raise UnfitError if the backend cannot run here. The submitter's AMPLIHACK_AGENT_BINARY is in the spec."""
        environ = host.environ
        chosen = spec.agent_binary or environ.get("AMPLIHACK_AGENT_BINARY", "").strip()
        binary = chosen or backends.info(backend).default_agent_binary
        model = spec.model or None
        login = backends.check(backend, environ, agent_binary=binary, model=model)
        info = backends.info(backend, binary)
        return cls(backend, info, login, model, binary, bool(chosen), environ, _machine(host, branch))

    @property
    def binary_is_a_guess(self) -> bool:
        return not self.binary_was_chosen and self.agent_binary == backends.DEFAULT_AGENT_BINARY

    @property
    def payer(self) -> str:
        """Two digests, of the account and of the model. Pauses go by them."""
        model = self.model or self.environ.get(self.info.model_variable or "")
        return f"{_digest(self.login.identity)} {_digest([model])}"

    def understands(self, model: str) -> bool:
        return backends.understands_model(self.backend, self.agent_binary, model)

    def guard(self, shell: Shell, *, read_only: bool = False) -> Guard:
        nested = backends.nested_agents(
            self.backend, self.environ, self.agent_binary, was_chosen=self.binary_was_chosen
        )
        return shell.agent_guard(self.login, nested, read_only=read_only)

    def guard_for_commands(self, shell: Shell) -> Guard:
        """Return a guard for a recipe's shell steps, which have no login of their own but may start agents."""
        nested = backends.nested_agents(None, self.environ, self.agent_binary, was_chosen=self.binary_was_chosen)
        return shell.agent_guard(None, nested)

    @contextmanager
    def reader(self, host: Host, settings: RunSettings, spec: Spec, run: str) -> Iterator[Setup]:
        """Set up the model that reads for the memory. Its own shell has nothing of the workspace in it."""
        variables = {"AMPLIHACK_AGENT_BINARY": self.agent_binary, "INSPAN_RUN": run}
        with Shell.open(host, settings, None, variables) as shell:
            nested = backends.nested_agents(self.backend, self.environ, self.agent_binary, was_chosen=False)
            options = spec.agent.model_copy(update={"cwd": "."})
            guard = shell.agent_guard(self.login, nested)
            yield Setup(guard, self.environ, self.agent_binary, model=self.model, options=options)


def _digest(parts: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def _machine(host: Host, branch: Branch | None) -> Machine:
    """Only the user reaches the private Redis. Behind a URL, the worker's home is not the submitter's."""
    if host.settings.url:
        return Machine(ceiling=host.settings.home)
    checkout = Path(branch.source.location) if branch and not branch.source.is_url else None
    return Machine(is_users=True, checkout=checkout, ceiling=host.settings.home)
