"""Nested agents: the shims that stand first on an agent's PATH, and a watch on those that avoid them."""

import contextlib
import hashlib
import os
import shlex
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import psutil

SHIM = [sys.executable, "-I", "-S", str(Path(__file__).with_name("shim.py"))]
RUNAWAY_PROCESSES = 60
RUNAWAY_LOOK_S = 2

_counting = threading.Lock()


@dataclass(frozen=True)
class Shims:
    folder: Path
    programs: dict[str, str]
    """The real program behind each shim."""


def write_shims(home: Path, path: str, families: tuple[str, ...], agent_binary: str, its_family: str | None) -> Shims:
    """Write a shim for each agent program that is installed. The folder is named for its content, and never changes."""
    shims, scripts = _planned(home, path, families, agent_binary, its_family)
    if not shims.folder.exists():
        _write_at_once(shims.folder, scripts)
    return shims


@lru_cache(64)
def _planned(
    home: Path, path: str, families: tuple[str, ...], agent_binary: str, its_family: str | None
) -> tuple[Shims, dict[str, str]]:
    real_folders = [folder for folder in path.split(os.pathsep) if Path(folder).parent.name != "inspan-shims"]
    family_by_binary = {family: family for family in families}
    family_by_binary[agent_binary] = its_family or "other"
    programs, scripts = {}, {}
    for binary, family in family_by_binary.items():
        if found := shutil.which(binary, path=os.pathsep.join(real_folders)):
            name = Path(binary).name
            programs[name] = os.path.abspath(found)
            scripts[name] = f'#!/bin/sh\nexec {shlex.join([*SHIM, family, programs[name]])} "$@"\n'
    folder = home / "inspan-shims" / hashlib.sha256(repr(scripts).encode()).hexdigest()[:16]
    return Shims(folder, programs), scripts


def _write_at_once(folder: Path, scripts: dict[str, str]) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    unfinished = Path(tempfile.mkdtemp(dir=folder.parent))
    for name, script in scripts.items():
        (unfinished / name).write_text(script)
        (unfinished / name).chmod(0o755)
    try:
        unfinished.rename(folder)
    except OSError:  # another attempt was quicker
        shutil.rmtree(unfinished)


def is_runaway(agent_binary: str, nesting_folder: str) -> bool:
    """Whether an agent binary that is named by its path, and so meets no shim, keeps starting itself."""
    with _counting:
        counts = _count_processes(agent_binary, int(time.monotonic() / RUNAWAY_LOOK_S))
    return counts[nesting_folder] > RUNAWAY_PROCESSES


@lru_cache(8)
def _count_processes(agent_binary: str, period: int) -> Counter[str | None]:
    """By their nesting folder. One look at all processes serves every attempt, for one period."""
    counts: Counter[str | None] = Counter()
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):  # psutil lets some errors about a dying process through
            if agent_binary in (process := psutil.Process(pid)).cmdline()[:3]:
                counts[process.environ().get("INSPAN_NESTING")] += 1
    return counts
