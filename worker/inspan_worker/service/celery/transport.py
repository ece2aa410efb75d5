"""kombu's transport for Redis, on the ledger's kind of connection, so that it follows a failover as the ledger does."""

# kombu has no annotations.
# mypy: disable-error-code="no-untyped-call,assignment"

from functools import cached_property
from typing import Any

from kombu.connection import Connection
from kombu.transport import redis as redis_transport

from inspan_core.ledger.connection.primary import Primary

RECONNECT_S = 1
PRIMARIES: list[Primary] = []
"""The transport's option `primary` is a place in here: a worker sends its options to whoever inspects it."""


class BrokerConnection(Connection):
    def ensure_connection(self, *args: Any, **options: Any) -> Any:
        """Celery's pauses between tries would grow to 30 s."""
        return super().ensure_connection(*args, **options | {"interval_start": RECONNECT_S, "interval_step": 0})


class Channel(redis_transport.Channel):
    # Without patterns, the channels of events and commands are covered by an ACL rule such as &inspan:*.
    fanout_patterns = False

    def __init__(self, transport: Any, **options: Any) -> None:
        self._primary = PRIMARIES[transport.client.transport_options["primary"]]
        super().__init__(transport, **options)

    @cached_property
    def subclient(self) -> Any:
        """Redis allows PSUBSCRIBE only for a pattern that a user's rules have to the letter."""
        client = self._create_client(asynchronous=True).pubsub()
        client.psubscribe, client.punsubscribe = client.subscribe, client.unsubscribe
        return client

    def _get_pool(self, asynchronous: bool = False) -> Any:
        """kombu 5.7's own reads settings that it has dropped when a connection broke, and the worker dies."""
        channel = self

        class PolledConnection(self._primary.connection_class):  # type: ignore[name-defined,misc]
            def disconnect(self, *args: Any, **options: Any) -> None:
                # Before it is closed: epoll goes on reporting a socket that a child being started still has, under a
                # number that the next socket gets. kombu would then wait for ever for a message on that one.
                if channel._registered:
                    channel._on_connection_disconnect(self)
                super().disconnect(*args, **options)

        self.keyprefix_fanout = self.keyprefix_fanout.format(db=self._primary.url.db)
        return self._primary.pool(PolledConnection if asynchronous else None)

    def close(self) -> None:
        """Hang up, where kombu would wait up to a second for a wake-up that is meant for a worker that stays."""
        if waiting := vars(self).pop("_in_poll", None):
            waiting.disconnect()
        super().close()


class Poller(redis_transport.MultiChannelPoller):
    def _client_registered(self, channel: Channel, client: Any, cmd: str) -> bool:
        """kombu keeps these two connections out of their pool. It asks this at each turn of its loop."""
        is_waiting_for_reply = cmd == "BRPOP" and channel._in_poll
        if getattr(client, "connection", None) and not is_waiting_for_reply:
            client.connection.drop_if_stale()
        return bool(super()._client_registered(channel, client, cmd))


class Transport(redis_transport.Transport):
    Channel = Channel

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.cycle = Poller()
