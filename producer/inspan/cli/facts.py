"""`inspan facts`: the memory by hand. None of these calls a model."""

import io
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from inspan.cli.options import Json, require_writable
from inspan.views.text import counted, respond, warn
from inspan_core.errors import InputError

if TYPE_CHECKING:
    from inspan.memory import Memory
    from inspan_core.facts.fact import Fact

Namespace = Annotated[
    str | None,
    Option("--memory", "-m", metavar="NAME", help="The namespace. [default: this repository's, else `default`]"),
]
Source = Annotated[str | None, Option(metavar="NAME", help="Where it comes from.")]
At = Annotated[str | None, Option(metavar="DATE", help="When it was said, such as 2026-05-01. [default: now]")]
STANDARD_STREAM = Path("-")

app = Typer(help="Add, search, forget, export and import facts.", no_args_is_help=True)


@app.command()
def add(
    text: Annotated[str, Argument(metavar="TEXT")],
    source: Source = None,
    at: At = None,
    entity: Annotated[str | None, Option(metavar="NAME", help="What it is about.")] = None,
    attribute: Annotated[
        str | None, Option(metavar="NAME", help="What of the entity it gives the value of. It supersedes older values.")
    ] = None,
    confidence: Annotated[float, Option(metavar="0..1")] = 1,
    memory: Namespace = None,
    json: Json = False,
) -> None:
    """Store one fact."""
    fact = open_memory(memory).add(text, source, at, confidence=confidence, entity=entity, attribute=attribute)
    respond(fact.model_dump(mode="json"), str(fact), json=json)


@app.command()
def search(
    query: Annotated[str, Argument(metavar="QUERY")],
    limit: Annotated[int, Option(min=1, help="The most facts to show.")] = 10,
    history: Annotated[bool, Option("--history", help="Show superseded facts too.")] = False,
    memory: Namespace = None,
    json: Json = False,
) -> None:
    """Show the facts that bear on a query, best first."""
    opened = open_memory(memory)
    if not (found := opened.search(query, limit, history=history)):
        warn(f"Nothing was found among the {counted(len(opened), 'fact')} of {opened.namespace}.")
    respond(as_data(found), "\n".join(map(str, found)), json=json)


@app.command()
def forget(
    ids: Annotated[list[str] | None, Argument(metavar="ID", help="As `search` shows them.")] = None,
    source: Annotated[str | None, Option(metavar="NAME", help="Forget all that came from this source.")] = None,
    memory: Namespace = None,
    json: Json = False,
) -> None:
    """Remove facts for good, and the passages that they came from."""
    if not ids and not source:
        raise InputError("Name the facts to forget: by their ids, which `inspan facts search` shows, or by --source.")
    opened, named = open_memory(memory), [id.strip("[]") for id in ids or ()]
    from_source = (
        [fact for fact in opened if source in (origin.source for origin in (fact, *fact.earlier))] if source else []
    )
    forgotten = opened.forget(*named, *from_source)
    respond({"forgotten": forgotten}, f"Forgot {counted(len(forgotten), 'fact')}.", json=json)
    missing = ", ".join(id for id in named if id not in forgotten)
    if missing or not forgotten:
        which = missing or f"from {source}"
        raise InputError(f"{opened.namespace} has no fact {which}. `inspan facts search` shows what it has.")


@app.command()
def export(
    file: Annotated[Path, Argument(metavar="FILE", help="By default, stdout.")] = STANDARD_STREAM,
    memory: Namespace = None,
) -> None:
    """Write every fact as JSON Lines."""
    opened = open_memory(memory)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    if file != STANDARD_STREAM:
        require_writable(file)
    count = opened.export_to(sys.stdout if file == STANDARD_STREAM else file)
    warn(f"Exported {counted(count, 'fact')} of {opened.namespace}.")


@app.command("import")
def import_(
    file: Annotated[Path, Argument(metavar="FILE", help="JSON Lines, or - for stdin.")],
    memory: Namespace = None,
    json: Json = False,
) -> None:
    """Add the facts of a JSON Lines file. Duplicates are merged."""
    opened = open_memory(memory)
    count = opened.import_from(io.StringIO(read_input(file)) if file == STANDARD_STREAM else file)
    respond({"imported": count}, f"Imported {counted(count, 'fact')} into {opened.namespace}.", json=json)


def open_memory(namespace: str | None) -> "Memory":
    from inspan.memory import Memory

    return Memory.here(namespace)


def read_input(file: Path) -> str:
    from inspan_core.job.document import read_text

    return read_text(Path("/dev/stdin") if file == STANDARD_STREAM else file)


def as_data(facts: "Sequence[Fact]") -> list[object]:
    return [fact.model_dump(mode="json") for fact in facts]
