"""The way to a fleet's Redis, for the ledger and for Celery alike."""

import math
import sys
from functools import cache
from typing import Any

import redis

from inspan_core.ledger.connection.patience import Patience
from inspan_core.ledger.connection.primary_connection import PrimaryConnection, PrimaryPool
from inspan_core.ledger.connection.redis_url import RedisUrl
from inspan_core.ledger.connection.sentinels import Sentinels

SHARE_OF_LEASE = 1 / 3
"""A connection lives this long, and waits this long for a silent server. So it finds a new primary within a lease."""
LEAST_TIMEOUT_S, MOST_TIMEOUT_S = 3, 30
CONNECT_S = 5
SENTINEL_S = 1


class Primary:
    def __init__(self, url: str, lease_s: float, timeout_s: float | None = None) -> None:
        """`timeout_s` outranks the URL's `socket_timeout`, which outranks the one that follows from the lease."""
        self.url = RedisUrl.parse(url)
        share_s = lease_s * SHARE_OF_LEASE
        usual_s = min(max(share_s, LEAST_TIMEOUT_S), MOST_TIMEOUT_S)
        self._timeout_s = timeout_s or self.url.options.get("socket_timeout", usual_s)
        self._life_s = math.inf if self.url.is_socket else share_s
        self._sentinels = Sentinels(self.url, min(SENTINEL_S, share_s / 3)) if self.url.sentinels else None

    @property
    def connection_class(self) -> Any:
        return _mixed_with(self.url.options.get("connection_class", redis.Connection))

    def pool(self, connection_class: type | None = None) -> PrimaryPool:
        options = {
            "socket_connect_timeout": min(CONNECT_S, self._timeout_s),
            **self.url.options,
            "connection_class": connection_class or self.connection_class,
            "sentinels": self._sentinels,
            "life_s": self._life_s,
            "socket_timeout": self._timeout_s,
            "protocol": 2,
            "decode_responses": False,
            "retry": Patience(0),
            "max_connections": sys.maxsize,  # one for each thread that calls; the default is 100
        }
        return PrimaryPool(**options)


@cache
def _mixed_with(base: type) -> type:
    return type(base.__name__, (PrimaryConnection, base), {})
