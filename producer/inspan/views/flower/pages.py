"""The parts of Flower that ask the ledger in place of Celery."""

import asyncio
from typing import Any

from flower.views import BaseHandler
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from tornado import web

from inspan.fleet import Fleet
from inspan.views.metrics import exposition
from inspan_core.errors import InputError
from inspan_core.ledger.history import workstream_of
from inspan_core.urls import without_password


class Page(BaseHandler):  # type: ignore[misc]
    @property
    def fleet(self) -> Fleet:
        fleet: Fleet = self.settings["fleet"]
        return fleet

    async def queues(self) -> list[dict[str, Any]]:
        """Celery's lists hold wake-ups, which a cap empties and a cancel leaves behind."""
        backlog = await asyncio.to_thread(self.fleet.backlog)
        return [{"name": backend, "messages": tally.ready} for backend, tally in backlog.items()]


class Broker(Page):
    @web.authenticated
    async def get(self) -> None:
        self.render("broker.html", broker_url=without_password(self.fleet.url), queues=await self.queues())


class QueueLengths(Page):
    @web.authenticated
    async def get(self) -> None:
        self.write({"active_queues": await self.queues()})


class Terminate(Page):
    @web.authenticated
    async def post(self, attempt: str) -> None:
        """Celery's revoke cannot stop a thread, and would miss a worker that is cut off."""
        row = self.application.events.state.tasks.get(attempt)
        if not row or row.state != "STARTED":
            raise web.HTTPError(409, "This attempt is not running. `inspan cancel RUN WS` stops a workstream.")
        run, workstream = workstream_of(attempt)
        try:
            await asyncio.to_thread(
                lambda: self.fleet.run(run).record.cancel(workstream, "it was terminated in Flower")
            )
        except InputError as error:
            raise web.HTTPError(404, "%s", error) from None
        self.write({"message": f"Cancelling {workstream}. Its work is kept: inspan retry {run} {workstream}"})


class Metrics(Page):
    @web.authenticated
    async def get(self) -> None:
        """Flower's own are open to anyone, and have a series for each row's name."""
        self.set_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
        self.write(await asyncio.to_thread(exposition, self.fleet.ledger))


HANDLERS = [
    (r"/broker", Broker),
    (r"/api/queues/length", QueueLengths),
    (r"/api/task/revoke/(.+)", Terminate),
    (r"/metrics", Metrics),
]
