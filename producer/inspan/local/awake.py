"""Keeping a Mac from falling asleep under a local run."""

import shutil
from pathlib import Path

from inspan.local.daemons import start_daemon


def keep_awake(pid: int, log: Path) -> None:
    """It lasts as long as that process, however that ends. A closed lid still puts the machine to sleep."""
    if caffeinate := shutil.which("caffeinate"):
        start_daemon([caffeinate, "-i", "-w", str(pid)], log)
