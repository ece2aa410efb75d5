"""How one backend and model has done, with the workstreams and candidates that were to land and have ended."""

from dataclasses import dataclass


@dataclass
class BackendScore:
    backend: str
    model: str
    """Empty for the backend's default."""
    tried: int = 0
    green_at_once: int = 0
    """Those that passed with no attempt charged."""
    landed: int = 0
    contests: int = 0
    """Its candidates in the contests that have a winner."""
    wins: int = 0
    landed_s: float = 0
    """The time of all that landed, from each one's start."""
    priced: int = 0
    """Those that landed, and whose cost is known."""
    priced_usd: float = 0
