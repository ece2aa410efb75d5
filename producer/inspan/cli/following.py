"""What a command does once it has a run: announce it, follow it or leave it, and say how it ended."""

import os
import signal
import sys
from typing import TYPE_CHECKING, NoReturn

from inspan.views.text import program, say, say_json, warn
from inspan_core.errors import InputError

if TYPE_CHECKING:
    from inspan.run import Run

INTERRUPTED = 130


def refuse_in_attempt() -> None:
    if run := os.environ.get("INSPAN_WORKSTREAM") and os.environ.get("INSPAN_RUN"):
        raise InputError(
            f"This is inside an attempt of the run {run}, which cannot start a run: no budget or limit would cover it. "
            "Do the work here, or start a nested agent with $AMPLIHACK_AGENT_BINARY."
        )


def announce(run: "Run", *, err: bool) -> None:
    for notice in run.notices:
        warn(f"Note: {notice}")
    say(f"Run {run.id}", err=err)
    for name, login in run.logins.items():
        say(f"  {name}: {f'paid by {login}' if login else 'no worker serves it yet'}", err=err)


def go_on(run: "Run", detach: bool, json: bool, worker_wait_s: float, *, cancel_on_exit: bool = False) -> NoReturn:
    """For the command that has set a run going: in local mode, that makes the run its own."""
    if detach:
        _leave(run, json, 0)
    follow(run, json, worker_wait_s, owned=run.fleet.local is not None, cancel_on_exit=cancel_on_exit)


def follow(
    run: "Run", json: bool, worker_wait_s: float, *, owned: bool = False, cancel_on_exit: bool = False
) -> NoReturn:
    from inspan.views import summary

    has_ended = watch(run, json, worker_wait_s, owned=owned, cancel_on_exit=cancel_on_exit)
    result = run.deliver()
    document = None
    if run.record.field("document"):
        from inspan.knowledge_orchestrator import write

        document = write(run, result)
    say("\n".join(["", *summary.outcome(result, document), *summary.next_steps(result)]), err=json)
    if json:
        say_json(result.to_dict() | ({"document": str(document)} if document else {}))
    sys.exit(result.exit_status if has_ended else INTERRUPTED)


def watch(run: "Run", json: bool, worker_wait_s: float, *, owned: bool, cancel_on_exit: bool = False) -> bool:
    """Show a run, and return whether it ended by itself. Ctrl-C stops one that is `owned`, and leaves any other."""
    from inspan.views import progress

    for number in (signal.SIGTERM, signal.SIGHUP) if cancel_on_exit else ():
        signal.signal(number, signal.default_int_handler)
    try:
        progress.show(run, worker_wait_s, err=json)
    except KeyboardInterrupt:
        if not (owned or cancel_on_exit):
            _leave(run, json, INTERRUPTED)
        run.cancel(reason="it was interrupted")
        return False
    finally:
        if cancel_on_exit and run.record.state() == "running":
            run.cancel()
    return True


def _leave(run: "Run", json: bool, status: int) -> NoReturn:
    say(f"It goes on in the background. To follow it and get its branches: {program()} wait {run.id}", err=json)
    if json:
        say_json(run.status().to_dict())
    sys.exit(status)
