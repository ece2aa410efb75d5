"""The `inspan` command. Each command imports what it needs when it runs, which keeps the others quick."""

import gc
import io
import sys
from typing import Annotated

import typer

from inspan.cli import changes, facts, finding, fleet, goals, learning, operating, runs
from inspan.views.text import say, warn
from inspan_core.errors import InspanError, UnfitError

app = typer.Typer(
    help="Run many coding agents in parallel and get back one verified branch.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (runs, changes, finding, goals, fleet, operating, learning):
    for command in module.COMMANDS:
        app.command()(command)
app.add_typer(facts.app, name="facts")


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        say(f"inspan {version('inspan')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(20_000, 2, 2)  # at the default of 700, the search for cycles slows every import and large job
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="inspan")
    except InspanError as error:
        warn(str(error))
        sys.exit(error.exit_status)
    except _machine_errors() as error:
        warn(f"{'Redis' if 'redis' in type(error).__module__ else 'This machine'} failed: {error}")
        sys.exit(UnfitError.exit_status)
    finally:
        gc.freeze()  # or the last search for cycles takes a seventh of a short command's time


def _machine_errors() -> tuple[type[Exception], ...]:
    return (OSError, sys.modules["redis"].RedisError) if "redis" in sys.modules else (OSError,)
