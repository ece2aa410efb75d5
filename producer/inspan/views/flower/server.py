"""Flower for a fleet. Its workers and their pools are Celery's; its rows, queues and Terminate are the ledger's."""

import asyncio
import errno
import logging
import re
import secrets
import signal
import threading
from collections.abc import Callable

from flower.app import Flower
from flower.options import options
from flower.urls import settings

from inspan.fleet import Fleet
from inspan.views.flower import pages
from inspan.views.flower.rows import Rows
from inspan_core.errors import InputError, UnfitError
from inspan_worker.service.celery.app import make_app

FORGET_WORKERS_S = 300


def login(given: str | None) -> str:
    """Return `user:password`: the one given, or else a new one."""
    if given and not re.fullmatch(r"[!-9;-~]+:[ -~]+", given):
        raise InputError("INSPAN_FLOWER_AUTH must be user:password, in ASCII. Unset it to have a password made up.")
    return given or f"inspan:{secrets.token_urlsafe(12)}"


def serve(fleet: Fleet, address: str, port: int, auth: str, announce: Callable[[int], None]) -> None:
    """Serve until SIGTERM or SIGINT. `announce` is told the port."""
    ledger = fleet.ledger
    ledger.require_all_rights()
    options.address, options.port, options.basic_auth = address, port, [auth]
    options.enable_events = False
    options.purge_offline_workers = FORGET_WORKERS_S
    options.tasks_columns, options.natural_time = "name,uuid,state,args,result,received,runtime,worker", True
    logging.getLogger("tornado.access").setLevel(logging.ERROR)
    logging.getLogger("flower.inspector").setLevel(logging.ERROR)  # which warns whenever there is no worker

    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    app = Flower(capp=make_app(fleet.url, fleet.settings.lease_s), options=options, fleet=fleet, **settings)
    app.add_handlers(".*", pages.HANDLERS)
    try:
        port = app.start_http_server()
    except OSError as error:
        flag = "--port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "--address"
        raise UnfitError(
            f"Flower cannot listen on {address}:{port}: {error.strerror}. Choose another {flag}."
        ) from None
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, app.stop)
    rows = Rows(ledger, app.events.state, loop)
    threading.Thread(target=rows.follow, name="rows", daemon=True).start()
    announce(port)
    app.start()
