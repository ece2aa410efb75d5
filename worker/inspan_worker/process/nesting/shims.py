"""Nested agents: the shims that stand first on an agent's PATH, and a watch on those that avoid them."""

import contextlib
import hashlib
import os
import shlex
import shutil
import sys
import tempfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import psutil

from inspan_worker.backends.logins import runtimes

SHIM = [sys.executable, "-I", "-S", str(Path(__file__).with_name("shim.py"))]
RUNAWAY_PROCESSES = 60


@dataclass(frozen=True)
class Shims:
    folder: Path
    programs: dict[str, str]
    """The real program behind each shim."""


@lru_cache(64)
def write_shims(home: Path, path: str, agent_binary: str) -> Shims:
    """Write a shim for each agent program that is installed. The folder is named for its content, and never changes."""
    real_path = os.pathsep.join(it for it in path.split(os.pathsep) if Path(it).parent.name != "inspan-shims")
    names = [*runtimes.LOGINS, agent_binary]
    programs = {
        Path(name).name: os.path.abspath(found) for name in names if (found := shutil.which(name, path=real_path))
    }
    scripts = {
        name: f'#!/bin/sh\nexec {shlex.join([*SHIM, runtimes.family(name) or "other", program])} "$@"\n'
        for name, program in programs.items()
    }
    folder = home / "inspan-shims" / hashlib.sha256(repr(scripts).encode()).hexdigest()[:16]
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        for name, script in scripts.items():
            (draft / name).write_text(script)
            (draft / name).chmod(0o755)
        try:
            draft.rename(folder)
        except OSError:  # another attempt was quicker
            shutil.rmtree(draft)
    return Shims(folder, programs)


def is_runaway(agent_binary: str, nesting_folder: str) -> bool:
    """Whether an agent binary that is named by its path, and so meets no shim, keeps starting itself."""
    count = 0
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):  # psutil lets some errors about a dying process through
            if agent_binary in (process := psutil.Process(pid)).cmdline()[:3]:
                count += process.environ().get("INSPAN_NESTING") == nesting_folder
        if count > RUNAWAY_PROCESSES:
            return True
    return False
