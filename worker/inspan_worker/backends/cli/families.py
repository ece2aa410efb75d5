"""The agent programs that inspan knows."""

import os

from inspan_worker.backends.claude import info as claude
from inspan_worker.backends.codex import info as codex
from inspan_worker.backends.copilot import info as copilot
from inspan_worker.backends.family import Family

FAMILIES = (copilot.FAMILY, codex.FAMILY, claude.FAMILY)
"""A binary whose name holds two of their names is of the first."""


def family_of(agent_binary: str) -> Family | None:
    program = os.path.basename(agent_binary).lower()
    for family in FAMILIES:
        if family.name in program:
            return family
    return None
