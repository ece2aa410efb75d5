"""The options that several commands share, and how their text is read."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from inspan_core.errors import InputError
from inspan_core.settings import DEFAULT_SLOTS, MOST_SLOTS

JobFile = Annotated[Path, Argument(metavar="JOB", help="A job file, YAML or JSON.")]
RunId = Annotated[str | None, Argument(metavar="RUN", help="A run's id. By default, this repository's latest.")]
WorkstreamId = Annotated[str | None, Argument(metavar="WS", help="A workstream's id or its start. By default, all.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document on stdout, and all else on stderr.")]
Detach = Annotated[bool, Option("--detach", help="Return at once, and leave the run going.")]
Slots = Annotated[
    int | None,
    Option(min=1, max=MOST_SLOTS, help=f"How many agents a local run has going at once. [default: {DEFAULT_SLOTS}]"),
]
Budget = Annotated[str | None, Option(metavar="USD", help="The most that the run may cost.")]
WorkerWait = Annotated[float, Option(min=0, metavar="SECONDS", help="Exit 3 after this long without a needed worker.")]
Verify = Annotated[
    str | None, Option(metavar="COMMAND", help="The gate of the whole branch. Typed in a subfolder, it runs there.")
]
Backends = Annotated[list[str] | None, Option(help="Use this backend throughout. Repeat it for failover.")]
CandidateCount = Annotated[
    int | None, Option(min=1, max=10, metavar="N", help="Have N rival agents do each workstream, and land the best.")
]
PullRequest = Annotated[bool, Option("--pr", help="Push, and open a pull request.")]


def dollars(text: str | None) -> float | None:
    from inspan_core.job.values import Dollars, parse

    return None if text is None else float(parse(Dollars, text, "--budget"))


def names(given: list[str] | None) -> list[str]:
    """Read an option that may repeat, or hold several names with commas between them."""
    return [name.strip().lower() for text in given or () for name in text.split(",")]


def backends(given: list[str] | None) -> tuple[str, ...]:
    from inspan_worker import backends as registry

    chosen = tuple(names(given))
    for name in chosen:
        registry.features(name)  # which refuses an unknown one
    return chosen


def require_writable(file: Path) -> None:
    """Refuse a file before the work that would fill it is done."""
    if file.is_dir():
        raise InputError(f"{file} is a directory. Name a file to write.")
    if not file.parent.is_dir():
        raise InputError(f"There is no directory {file.parent} to write {file.name} in.")
    if not os.access(file if file.exists() else file.parent, os.W_OK):
        raise InputError(f"You may not write {file}. Name another file.")
