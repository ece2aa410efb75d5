"""The INSPAN_* settings.

This is a dataclass because every command reads it, and importing pydantic would double the time of `inspan status`.
"""

import math
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from inspan_core.durations import seconds_of
from inspan_core.errors import InputError, suggest

DEFAULT_SLOTS = 8
MOST_SLOTS = 4096
HOME_ON_MACOS = "~/.local/share/inspan"


@dataclass(frozen=True)
class Settings:
    home: Path
    url: str | None = None
    lease_s: float = 30
    checkpoint_s: float = 30
    outage_s: float = 600
    """How long a worker waits for Redis to come back and take its work."""
    keep_s: float | None = None
    """How long a delivered run is kept. None keeps it until `inspan prune`."""
    sandbox: str = "auto"
    embeddings: str = "Xenova/all-MiniLM-L6-v2"
    """The model for search by meaning: a name on Hugging Face, a folder, or `off`."""
    log: str = "text"
    min_disk_mb: int | None = None
    min_memory_mb: int | None = None
    max_processes: int = 2048
    """Of one attempt or trial. 0 lifts this cap, and the next."""
    max_memory_mb: int | None = None
    flower_auth: str | None = field(default=None, repr=False)

    @classmethod
    def from_env(cls, environ: Mapping[str, str] = os.environ) -> Self:
        return cls(
            home=Path(environ.get("INSPAN_HOME") or _default_home()).expanduser().absolute(),
            url=environ.get("INSPAN_URL", "").strip() or None,
            lease_s=_seconds(environ, "INSPAN_LEASE", cls.lease_s),
            checkpoint_s=_seconds(environ, "INSPAN_CHECKPOINT", cls.checkpoint_s),
            outage_s=_seconds(environ, "INSPAN_OUTAGE", cls.outage_s),
            keep_s=_duration(environ, "INSPAN_KEEP"),
            sandbox=_choice(environ, "INSPAN_SANDBOX", ("auto", "required", "off")),
            embeddings=environ.get("INSPAN_EMBEDDINGS", "").strip() or cls.embeddings,
            log=_choice(environ, "INSPAN_LOG", ("text", "json")),
            min_disk_mb=_megabytes(environ, "INSPAN_MIN_DISK"),
            min_memory_mb=_megabytes(environ, "INSPAN_MIN_MEMORY"),
            max_processes=_count(environ, "INSPAN_MAX_PROCESSES", cls.max_processes),
            max_memory_mb=_megabytes(environ, "INSPAN_MAX_MEMORY"),
            flower_auth=environ.get("INSPAN_FLOWER_AUTH") or None,
        )


def log_of(home: Path, run: str) -> Path:
    """Return where the worker of a local run logs."""
    return home / "logs" / f"{run}.log"


def _default_home() -> str:
    """On macOS the usual folder has a space in it, which breaks many a Makefile. A home that is there already stays."""
    import platformdirs

    usual = platformdirs.user_data_dir("inspan")
    if sys.platform == "darwin" and " " in usual and not os.path.isdir(usual):
        return HOME_ON_MACOS
    return usual


def _choice(environ: Mapping[str, str], name: str, choices: tuple[str, ...]) -> str:
    """The first choice is the default."""
    value = environ.get(name, "").strip().lower() or choices[0]
    if value not in choices:
        raise InputError(f"{name} is {environ[name]!r}. {suggest(value, choices)}")
    return value


def _duration(environ: Mapping[str, str], name: str) -> float | None:
    value = environ.get(name, "").strip()
    seconds = seconds_of(f"{value}s" if value.replace(".", "").isdecimal() else value)
    if value and not (seconds and seconds < math.inf):
        raise InputError(f"{name} is {value!r}. Set it to a time above 0, such as 30d or 12h, or unset it.")
    return seconds


def _megabytes(environ: Mapping[str, str], name: str) -> int | None:
    value = environ.get(name, "").strip()
    if value and not value.isdecimal():
        raise InputError(f"{name} is {value!r}. Set it to a number of megabytes, such as 2000.")
    return int(value) if value else None


def _count(environ: Mapping[str, str], name: str, default: int) -> int:
    value = environ.get(name, "").strip() or str(default)
    if not value.isdecimal():
        raise InputError(f"{name} is {value!r}. Set it to a whole number, such as {default}.")
    return int(value)


def _seconds(environ: Mapping[str, str], name: str, default: float) -> float:
    try:
        seconds = float(environ.get(name) or default)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise InputError(f"{name} is {environ[name]!r}. Set it to a number of seconds, such as {default:g}.")
    return seconds
