"""Which agents an agent may start, and on whose login."""

from dataclasses import dataclass

from inspan_worker.login import Login


@dataclass(frozen=True)
class NestedAgents:
    families: tuple[str, ...]
    """The names of the known agent programs. Each gets a shim, if it is installed."""
    agent_binary: str
    family: str | None
    """That of the agent binary."""
    login: Login | None
    """That of the agent binary, or None if it is to be out of reach."""
