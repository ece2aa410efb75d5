"""The commands with which an operator sees into the fleet."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from inspan.cli.finding import find
from inspan.cli.options import Json, RunId, names, require_writable
from inspan.views.text import columns, counted, one_line, respond, say
from inspan_core.errors import UnfitError


def report(
    run: RunId = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a page with the timeline, diffs and gate output.")
    ] = None,
    json: Json = False,
) -> None:
    """Say what landed, what failed and why, and what to review first."""
    from inspan.views.report import page, terminal
    from inspan.views.report.report import Report

    made = Report.of(find(run))
    if html:
        require_writable(html)
        html.write_text(page.render(made), encoding="utf-8")
    respond(made.to_dict(), terminal.render(made), json=json)
    if html:
        say(f"\nWrote {html}", err=json)


def flower(
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any that is free.")] = 5555,
    address: Annotated[str, Option(help="Where to listen. It speaks plain HTTP.")] = "127.0.0.1",
) -> None:
    """Watch attempts and workers in a browser, behind a password."""
    from inspan.fleet import Fleet
    from inspan.views.flower.server import login, serve
    from inspan_worker.service.logs import start_logging

    fleet = Fleet()
    auth = login(fleet.settings.flower_auth)
    user, _, password = auth.partition(":")
    how = "the password in INSPAN_FLOWER_AUTH" if fleet.settings.flower_auth else f"the password {password}"
    start_logging(fleet.settings.log)
    host = f"[{address}]" if ":" in address else address
    serve(fleet, address, port, auth, lambda at: say(f"Flower is at http://{host}:{at}/tasks for {user}, with {how}"))


def metrics() -> None:
    """Print the Prometheus metrics that Flower serves at /metrics."""
    from inspan.fleet import Fleet
    from inspan.views.metrics import exposition

    sys.stdout.buffer.write(exposition(Fleet().ledger))


def doctor(
    job: Annotated[Path | None, Argument(metavar="JOB", help="Also check what this job needs.")] = None,
    json: Json = False,
) -> None:
    """Check this machine and the fleet, and say what to mend."""
    from dataclasses import asdict

    from inspan.doctor import examine
    from inspan.fleet import Fleet
    from inspan.submit.submission import Submission
    from inspan_core.job.job import Job

    checks = list(examine(Fleet(), os.environ, Submission(Job.load(job)) if job else None))
    failed = sum(check.status == "failed" for check in checks)
    rows: list[tuple[str, str, str]] = []
    for check in checks:
        rows.append((check.status, check.name, one_line(check.found)))
        if check.fix:
            rows.append(("", "", f"Fix: {one_line(check.fix)}"))
    respond({"ok": not failed, "checks": [asdict(check) for check in checks]}, columns(rows), json=json)
    if failed:
        raise UnfitError(f"{counted(failed, 'check')} failed.")


def models(
    backend: Annotated[list[str] | None, Option(help="Ask only this backend; may repeat.")] = None, json: Json = False
) -> None:
    """List each backend's models, with this machine's logins."""
    import asyncio
    from dataclasses import asdict

    from inspan.models import list_models
    from inspan_worker import backends

    wanted = names(backend)
    for name in wanted:
        backends.require(name)
    with_own_models = [name for name in backends.names() if not backends.info(name).runs_agent_binary]
    listings = asyncio.run(list_models(wanted or with_own_models))
    lines = []
    for name, listing in listings.items():
        lines.append(name)
        lines += [f"  {model}" for model in listing.models or [f"(none) {one_line(listing.error)}"]]
    respond({"backends": {name: asdict(listing) for name, listing in listings.items()}}, "\n".join(lines), json=json)
    if wanted and any(listing.error for listing in listings.values()):
        sys.exit(UnfitError.exit_status)


def mcp() -> None:
    """Serve the fleet to an MCP client, on stdin and stdout."""
    from inspan.mcp_server import make_server

    make_server().run()


COMMANDS = (report, flower, metrics, doctor, models, mcp)
