"""What a worker says of itself."""

from dataclasses import dataclass, field

from inspan_core.run.record import Record


@dataclass(frozen=True)
class WorkerInfo(Record):
    name: str
    host: str
    pid: int
    since: float
    slots: int
    logins: dict[str, str]
    """The backends that it serves, each with the label of the login that pays."""
    run: str | None = None
    """The run whose own worker it is; None for a standing worker."""
    sandbox: str = "off"
    """`on`, `off`, or why it cannot work there."""
    refusals: dict[str, str] = field(default_factory=dict)
    """The backends on which one of its logins has been refused, each with what the provider said."""
    busy: int = 0
    """How many of its slots are in use."""
    trials: int = 0
    """How many it runs. They have as many slots again, so that agents cannot crowd them out."""
    shortage: str | None = None
    """The want of disk, memory, processes or files for which it takes no new work."""
    version: str = ""
    kept: list[str] = field(default_factory=list)
    """Where it has put work that Redis does not have, each in words."""

    @property
    def open_backends(self) -> list[str]:
        """The backends whose work it takes now."""
        return [] if self.shortage else list(self.logins)

    @property
    def working_logins(self) -> dict[str, str]:
        return {backend: login for backend, login in self.logins.items() if backend not in self.refusals}

    @property
    def queues(self) -> list[str]:
        if self.run:
            return [f"{backend}@{self.run}" for backend in self.open_backends]
        return self.open_backends

    @property
    def sandbox_problem(self) -> str | None:
        return None if self.sandbox in ("on", "off") else self.sandbox
