"""What a command does once it has a run: announce it, follow it or leave it, and say how it ended."""

import signal
import sys
from typing import TYPE_CHECKING, NoReturn

from inspan.views.text import program, say, say_json, warn

if TYPE_CHECKING:
    from inspan.run import Run
    from inspan_core.run.results import RunResult

INTERRUPTED = 130


def announce(run: "Run", *, err: bool) -> None:
    for notice in run.notices:
        warn(f"Note: {notice}")
    say(f"Run {run.id}", err=err)
    for name, login in run.logins.items():
        say(f"  {name}: {f'paid by {login}' if login else 'no worker serves it yet'}", err=err)


def go_on(
    run: "Run", detach: bool, json: bool, worker_wait_s: float, *, is_owned: bool = True, cancel_on_exit: bool = False
) -> NoReturn:
    """For the command that has set a run going: in local mode, that makes the run its own."""
    if detach:
        leave(run, json, 0)
    follow(run, json, worker_wait_s, owned=is_owned and run.staffing.is_local, cancel_on_exit=cancel_on_exit)


def follow(
    run: "Run", json: bool, worker_wait_s: float, *, owned: bool = False, cancel_on_exit: bool = False
) -> NoReturn:
    result = finish(run, json, worker_wait_s, owned=owned, cancel_on_exit=cancel_on_exit)
    conclude(run, result, json, result.exit_status)


def finish(run: "Run", json: bool, worker_wait_s: float, *, owned: bool, cancel_on_exit: bool = False) -> "RunResult":
    """Show a run until it ends, and deliver it. Ctrl-C ends the command."""
    from inspan.staffing import NoWorker

    try:
        has_ended = watch(run, json, worker_wait_s, owned=owned, cancel_on_exit=cancel_on_exit)
    except NoWorker:
        if json:
            say_json(run.status().to_dict())
        raise
    result = run.deliver()
    if not has_ended:
        conclude(run, result, json, INTERRUPTED)
    return result


def conclude(run: "Run", result: "RunResult", json: bool, status: int, **more_json: object) -> NoReturn:
    from inspan.views import summary
    from inspan.views.research_document import write_document

    document = write_document(run, result)
    say("\n".join(["", *summary.outcome(result, document), *summary.next_steps(result)]), err=json)
    if document:
        more_json["document"] = str(document)
    if json:
        say_json(result.to_dict() | more_json)
    sys.exit(status)


def watch(run: "Run", json: bool, worker_wait_s: float, *, owned: bool, cancel_on_exit: bool = False) -> bool:
    """Show a run, and return whether it ended by itself. Ctrl-C stops one that is `owned`, and leaves any other."""
    from inspan.views import progress

    if cancel_on_exit:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        progress.show(run, worker_wait_s, err=json)
    except KeyboardInterrupt:
        if not (owned or cancel_on_exit):
            leave(run, json, INTERRUPTED)
        run.cancel(reason="it was interrupted")
        return False
    finally:
        if cancel_on_exit and run.record.state() == "running":
            run.cancel()
    return True


def leave(run: "Run", json: bool, status: int, **more_json: object) -> NoReturn:
    say(f"It goes on in the background. To follow it and get its branches: {program()} wait {run.id}", err=json)
    if json:
        say_json(run.status().to_dict() | more_json)
    sys.exit(status)
