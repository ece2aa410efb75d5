"""The names under which facts are kept apart."""

from inspan_core.run.source import Source
from inspan_core.urls import address

DEFAULT = "default"
"""For work that has no repository."""
MOST_CHARACTERS = 200


def problem(name: str) -> str | None:
    if name.strip() and name.isprintable() and len(name) <= MOST_CHARACTERS and not name.startswith("@"):
        return None
    return f"{name[:40]!r} cannot name a memory. Use one line of 1 to {MOST_CHARACTERS} characters, with no @ first"


def of_repository(source: Source) -> str:
    """All clones of one origin share a namespace, whether they reach it over SSH or HTTPS."""
    if not source.origin:
        return source.key
    return address(source.origin)[-MOST_CHARACTERS:]


def of_pending_facts(run: str, workstream: str) -> str:
    """Where a workstream's facts wait until it is done. facts/facts.lua makes the same name."""
    return f"@{run}/{workstream}"
