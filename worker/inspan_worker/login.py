"""Who pays for an agent, and what its runtime needs of the machine to prove it."""

import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

LoginKind = Literal["key", "subscription", "cloud", "endpoint", "own", "nobody"]
"""key: an API key. subscription: a plan, whose cost is only what the API would have charged. cloud: an account such as
Bedrock. endpoint: a server that the user named. own: the program finds a login that inspan does not see. nobody: none
is needed, or none was found."""


@dataclass(frozen=True)
class Login:
    kind: LoginKind
    label: str
    """For people: "paid by LABEL". No code reads it."""
    folders: tuple[Path, ...] = ()
    """The runtime's own folders. The sandbox shows their settings."""
    secret_files: tuple[Path, ...] = ()
    """Files whose tokens are masked in all that leaves a worker."""
    in_place: bool = False
    """Whether the folders have to be the real ones, and writable, because a token is refreshed there."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """The files in the folders that make the runtime run or read something, each with its empty form."""
    readable: tuple[Path, ...] = ()
    """Further files and folders that the sandbox shows, read-only."""
    excerpts: Mapping[Path, str] = field(default_factory=dict, repr=False)
    """Files of which the sandbox shows only a part, each with that part."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The variables that the runtime's program gets."""
    account: str = field(default="", repr=False)
    """What else tells it from another login with limits of its own, such as a key and an endpoint that are not in
    `env`. Only a digest leaves the worker."""

    @property
    def identity(self) -> list[object]:
        """Logins with the same identity share their limits. One that is in files may be another on each machine."""
        is_in_files = self.in_place or self.kind in ("cloud", "own")
        machine = socket.gethostname() if is_in_files else ""
        return [self.kind, self.label, self.account, sorted(self.env.items()), sorted(self.excerpts.values()), machine]
