"""What a workstream has made so far."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Work:
    """One commit that has not landed."""

    commit: str | None
    """None where nothing has changed."""
    start: str
    """What it is compared with: its parent, or the merge of its parents."""
    parents: list[str]
    message: str = ""
    bundle: bytes = b""
