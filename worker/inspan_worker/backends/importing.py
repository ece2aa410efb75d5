"""Importing an SDK when it is first used."""

import pkgutil
import threading
from functools import cache
from typing import Any

IMPORTING = threading.RLock()
"""SDKs share packages whose imports are circular, so two threads must not import them at once."""


@cache
def import_late(target: str) -> Any:
    """Import `module:name` for its first use. This blocks."""
    with IMPORTING:
        return pkgutil.resolve_name(target)
