"""The commands that look after the fleet itself."""

import logging
import os
import re
from typing import Annotated

from typer import Argument, Option

from inspan.cli.options import Json, names
from inspan.views.text import counted, respond, say, say_json
from inspan_core.errors import InputError, UnfitError
from inspan_core.settings import DEFAULT_SLOTS, MOST_SLOTS

Backend = Annotated[str, Argument(metavar="BACKEND", help="Such as claude.")]


def worker(
    backend: Annotated[
        list[str] | None, Option(help="Serve this backend; may repeat. [default: all that can run]")
    ] = None,
    slots: Annotated[int, Option(min=1, max=MOST_SLOTS, help="How many agents run at once.")] = DEFAULT_SLOTS,
    name: Annotated[str | None, Option(hidden=True)] = None,
    for_run: Annotated[str | None, Option(hidden=True)] = None,
) -> None:
    """Work for the fleet, until SIGTERM or Ctrl-C hands the work over."""
    import secrets
    import socket

    from inspan.fleet import Fleet
    from inspan_worker.service.logs import start_logging
    from inspan_worker.service.serve import serve

    fleet = Fleet()
    start_logging(fleet.settings.log)
    # The submitter of a local run has checked its backends, with the job's own models and binaries.
    logins = dict.fromkeys(backend or [], "the submitter's login") if for_run else _logins(backend)
    if not for_run:
        fleet.ledger.require_all_rights()  # this also starts a private Redis, and upgrades what an older inspan stored
    serve(fleet.settings, fleet.url, name or f"{secrets.token_hex(3)}@{socket.gethostname()}", logins, slots, for_run)


def _logins(wanted: list[str] | None) -> dict[str, str]:
    from inspan_worker import backends

    logins = {}
    for name in names(wanted) or backends.names():
        try:
            if backends.info(name).runs_agent_binary:  # which one is each workstream's choice
                logins[name] = "each agent binary's own login"
            else:
                logins[name] = backends.check(name, os.environ).label
        except UnfitError as error:
            if wanted:
                raise
            logging.getLogger(__name__).warning("Not serving %s. %s", name, error)
    return logins


def workers(
    here: Annotated[bool, Option("--here", help="Only this machine's; exit 3 if none, or one is unhealthy.")] = False,
    json: Json = False,
) -> None:
    """Show the workers, and each backend's backlog."""
    import socket
    from dataclasses import asdict

    from inspan.fleet import Fleet
    from inspan.views.workers import backlogs, render

    fleet = Fleet()
    everyone = sorted(fleet.workers(), key=lambda worker: (worker.host, worker.since))
    shown = [worker for worker in everyone if not here or worker.host == socket.gethostname()]
    if here and not shown:
        raise UnfitError("No worker is running on this machine.", "Start one with `inspan worker`.")
    by_backend = backlogs(fleet, everyone)
    document = {
        "workers": [asdict(worker) for worker in shown],
        "backends": {backend: asdict(backlog) for backend, backlog in by_backend.items()},
    }
    respond(document, render(shown, by_backend), json=json)
    if here and any(worker.shortage for worker in shown):
        raise SystemExit(UnfitError.exit_status)


def scale(
    backend: Backend,
    slots: Annotated[int, Argument(metavar="SLOTS", help="How many agents each of its workers runs at once.")],
    json: Json = False,
) -> None:
    """Change the slots of each worker of a backend, while it runs."""
    from dataclasses import asdict

    from inspan.fleet import Fleet

    name = backend.lower()
    scaled = Fleet().scale(name, slots)
    for resized in scaled:
        others = ", ".join(other for other in resized.logins if other != name)
        sharing = f", shared with {others}" if others else ""
        say(f"{resized.name} has {counted(resized.slots, 'slot')}{sharing}.", err=json)
    if json:
        say_json({"workers": [asdict(resized) for resized in scaled]})


def cap(
    backend: Backend,
    attempts: Annotated[str, Argument(metavar="ATTEMPTS", help="A number; 0 starts nothing, and `off` lifts the cap.")],
) -> None:
    """Limit how many attempts of a backend the fleet runs at once."""
    from inspan.fleet import Fleet

    if not re.fullmatch(r"off|\d{1,20}", attempts.lower()):
        raise InputError(f"A cap is `off` or a number of attempts, not {attempts!r}.")
    most = int(attempts) if attempts.isdecimal() else None
    Fleet().cap(backend.lower(), most)
    say(f"{backend} has no cap." if most is None else f"{backend} runs at most {counted(most, 'attempt')} at once.")


def drain(worker: Annotated[str, Argument(metavar="WORKER", help="A name from `inspan workers`.")]) -> None:
    """Have a worker hand its work over and exit."""
    from inspan.fleet import Fleet

    Fleet().drain(worker)
    say(f"{worker} has handed its work over.")


def prune(
    run: Annotated[str | None, Argument(metavar="RUN", help="Remove only this run, by default of any age.")] = None,
    older_than: Annotated[
        str | None, Option(metavar="AGE", help="Remove runs that ended this long ago, such as 12h. [default: 7d]")
    ] = None,
    force: Annotated[bool, Option("--force", help="Also remove the undelivered work that would be kept.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Remove nothing, and say what would go.")] = False,
    json: Json = False,
) -> None:
    """Free idle workspaces, caches and old runs."""
    from dataclasses import asdict

    from inspan.fleet import Fleet
    from inspan.local.making_room import making_room
    from inspan.prune import Pruning
    from inspan.views import pruned
    from inspan_core.ledger.stored_run import StoredRun

    def warn(work: str) -> None:
        say(pruned.warning(work, is_dry_run=dry_run), err=json)

    age_s = _age_s(older_than or ("7d" if run is None else "0"))
    fleet = Fleet()
    pruning = Pruning(fleet.settings.home, force=force, is_dry_run=dry_run, warn=warn)
    private = None if dry_run else fleet.local
    if fleet.local and (problem := fleet.local.full_disk()):
        say(problem, err=True)
    if run is not None:
        with making_room(private, fleet.ledger, remove_idle=lambda: None):
            pruning.prune_run(StoredRun.find(fleet.ledger, run), age_s)
        say(pruned.render(pruning.pruned, is_dry_run=dry_run), err=json)
    else:
        pruning.prune_host()
        try:
            with making_room(private, fleet.ledger, pruning.remove_idle):
                pruning.prune_runs(fleet.ledger, age_s)
        finally:  # the disk has been freed, whatever is wrong with Redis
            say(pruned.render(pruning.pruned, is_dry_run=dry_run), err=json)
    if json:
        say_json(asdict(pruning.pruned))


def _age_s(age: str) -> float:
    from inspan_core.job.values import Seconds, parse

    if re.fullmatch("0[dhms]?", age):
        return 0
    if not re.search("[a-z]", age.lower()):  # whoever types 7 means days, and would get seconds
        raise InputError(f"--older-than: {age!r} needs a unit. Write a form such as 7d, 12h or 30m.")
    return float(parse(Seconds, age, "--older-than"))


def down() -> None:
    """Stop the private Redis and its workers. Runs and their work are kept."""
    from inspan.fleet import Fleet

    say("Stopped. The next command starts it again." if Fleet().down() else "Nothing is running.")


def demo() -> None:
    """Run a small job through the SDKs, on a scripted model. It needs no key and no network."""
    from inspan.demo.demo import run_demo

    raise SystemExit(run_demo())


COMMANDS = (worker, workers, scale, cap, drain, prune, down, demo)
