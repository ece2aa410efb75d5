"""The Celery app. Celery only delivers wake-ups: it never retries, stores a result or decides anything."""

import os
import ssl
from typing import Any
from urllib.parse import quote, urlsplit

from celery import Celery
from kombu.transport import TRANSPORT_ALIASES
from kombu.transport import redis as redis_transport

from inspan_core.ledger.ledger import read_url
from inspan_core.ledger.workers import BROKER_PREFIX


def make_app(url: str) -> Any:
    # Celery lets these outrank its configuration, and a user's shell may have them for another project.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    TRANSPORT_ALIASES.update(dict.fromkeys(["redis", "rediss"], f"{__name__}:Transport"))
    app = Celery("inspan", fixups=[])
    app.conf.update(
        **_connection(url),
        # A lost wake-up is sent again, so kombu need not record each message: writes that a full Redis refuses.
        broker_transport_options={
            "global_keyprefix": BROKER_PREFIX,
            "ack_emulation": False,
            "health_check_interval": 10,
            # Else, after a partition, a worker would sit out TCP's back-off, which grows to two minutes.
            "socket_timeout": 10,
            "socket_connect_timeout": 5,
        },
        broker_channel_error_retry=True,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        accept_content=["json"],
        # A late ack would have Redis deliver a long task again. The lease is what survives a crash.
        task_acks_late=False,
        task_ignore_result=True,
        worker_disable_prefetch=True,
        # A task is only a wake-up, and may find nothing to do. Flower gets its rows from the ledger.
        worker_send_task_events=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
    )
    return app


def _connection(url: str) -> dict[str, Any]:
    """Put a redis-py URL in kombu's terms."""
    parts, given = urlsplit(url), read_url(url)
    login = ":".join(quote(given.get(name, ""), safe="") for name in ("username", "password"))
    login, db = "" if login == ":" else f"{login}@", given.get("db", 0)
    if parts.scheme == "unix":
        return {"broker_url": f"redis+socket://{login}{parts.path}?virtual_host={db}"}
    plain = f"redis://{login}{parts.netloc.rpartition('@')[2]}/{db}"
    if parts.scheme != "rediss":
        return {"broker_url": plain}
    # Left to itself, kombu would not check the server's certificate.
    tls = {name: value for name, value in given.items() if name.startswith("ssl_")}
    return {"broker_url": plain, "broker_use_ssl": {"ssl_cert_reqs": ssl.CERT_REQUIRED, **tls}}


class Channel(redis_transport.Channel):
    """When a connection breaks, kombu 5.7 drops its settings, then reads them to clean up, and the worker dies."""

    def _connparams(self, asynchronous: bool = False) -> dict[str, Any]:
        remembered: dict[bool, dict[str, Any]] = vars(self).setdefault("_remembered", {})
        if self.connection and self.connection.client:
            for variant in (False, True):
                remembered[variant] = super()._connparams(variant)  # type: ignore[no-untyped-call]
        return dict(remembered[asynchronous])

    def close(self) -> None:
        """Hang up, where kombu would wait up to a second for a wake-up that is meant for a worker that stays."""
        if waiting := vars(self).pop("_in_poll", None):
            waiting.disconnect()
        super().close()  # type: ignore[no-untyped-call]


class Transport(redis_transport.Transport):
    Channel = Channel
