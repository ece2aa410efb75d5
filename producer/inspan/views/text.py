"""Printing. Whatever users and agents wrote reaches the terminal as text, never as control codes."""

import json
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    return ESCAPES.sub("", text)


def one_line(text: str | None) -> str:
    return " ".join(plain(text or "").split())


def say(text: str = "", *, err: bool = False) -> None:
    print(plain(text), file=sys.stderr if err else sys.stdout, flush=True)


def warn(text: str) -> None:
    say(text, err=True)


def say_json(document: Any) -> None:
    print(json.dumps(document), flush=True)


def respond(document: Any, text: str, *, json: bool) -> None:
    if json:
        say_json(document)
    elif text:
        say(text)


def program() -> str:
    """Return what to type to run this inspan, which may be in a virtual environment that is not active."""
    script = Path(sys.executable).with_name("inspan")
    if (found := shutil.which("inspan")) and (not script.exists() or script.samefile(found)):
        return "inspan"
    return shlex.join([str(script)] if script.exists() else [sys.executable, "-m", "inspan"])


def columns(rows: Iterable[Sequence[str]]) -> str:
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def dollars(cost_usd: float | None) -> str:
    return "-" if cost_usd is None else f"${cost_usd:.2f}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(max(seconds, 0)), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def few(names: Sequence[str], most: int) -> str:
    return ", ".join([*names[:most], "..."] if len(names) > most else names)


def counted(count: int, noun: str, plural: str = "s") -> str:
    return f"{count} {noun}{'' if count == 1 else plural}"
