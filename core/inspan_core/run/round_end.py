"""What a goal's review does to the round that it has judged."""

from dataclasses import dataclass, field

from inspan_core.run.reason import Reason


@dataclass(frozen=True)
class RoundEnd:
    reason: Reason
    """Why the planned workstreams that have come to nothing are dropped."""
    old_gates: list[str] = field(default_factory=list)
    """Those that are replaced, in their stored form."""
