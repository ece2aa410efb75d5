"""The Celery app. Celery only delivers wake-ups: it never retries, stores a result or decides anything."""

import os
from typing import Any
from urllib.parse import quote

from celery import Celery
from kombu.transport import TRANSPORT_ALIASES

from inspan_core.ledger.connection.primary import Primary
from inspan_core.ledger.connection.redis_url import RedisUrl
from inspan_core.ledger.workers import BROKER_PREFIX
from inspan_worker.service.celery.transport import PRIMARIES, BrokerConnection, Transport


def make_app(url: str, lease_s: float) -> Any:
    # Celery lets these outrank its configuration, and a user's shell may have them for another project.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    TRANSPORT_ALIASES["redis"] = f"{Transport.__module__}:Transport"
    primary = Primary(url, lease_s)
    PRIMARIES.append(primary)
    app = Celery("inspan", fixups=[])
    app.conf.update(
        broker_url=_label(primary.url),
        broker_transport_options={
            "primary": PRIMARIES.index(primary),
            "global_keyprefix": BROKER_PREFIX,
            # A lost wake-up is sent again, so kombu need not record each message: writes that a full Redis refuses.
            "ack_emulation": False,
            # kombu gives up on a silent server after one to two of these.
            "health_check_interval": min(lease_s / 6, 10),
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
    app.amqp.Connection = BrokerConnection
    return app


def _label(url: RedisUrl) -> str:
    """Return what Celery shows as the broker's address. The transport does not read it."""
    if url.is_socket:
        return f"redis+socket://{url.options['path']}"
    if url.sentinels:
        return f"redis://{quote(url.primary_name, safe='')}/{url.db}"
    host = url.options.get("host", "localhost")
    return f"redis://{f'[{host}]' if ':' in host else host}:{url.options.get('port', 6379)}/{url.db}"
