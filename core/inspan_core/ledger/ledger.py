"""The connection to the ledger."""

import json
import re
import sys
import time
from typing import Any, Self

import redis
from redis.backoff import ConstantBackoff, NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from inspan_core.errors import InputError, UnfitError
from inspan_core.ledger.operations import script
from inspan_core.urls import without_password

PREFIX = "inspan:1:"
RETRY_S = 0.25
CANNOT_WRITE = re.compile("MISCONF|BUSY|read only replica")  # a full disk, a long script, a failover
Unreachable = (redis.ConnectionError, redis.TimeoutError)


class Ledger:
    def __init__(self, client: redis.Redis, patience_s: float = 0) -> None:
        self._patience_s = patience_s
        self.redis: Any = client  # redis-py types each reply as "a value or an awaitable"
        """For reading. Every write is an operation."""
        self._script = client.register_script(script())

    @classmethod
    def connect(cls, url: str, *, patience_s: float = 0, timeout_s: float | None = None) -> Self:
        """Fail at once if Redis is not there now; ride out later outages of up to `patience_s`."""
        try:
            client = redis.Redis.from_pool(redis.ConnectionPool(**_connection_options(url, timeout_s)))
            client.ping()
        except (ValueError, TypeError) as error:
            raise InputError(f"INSPAN_URL is not a Redis URL such as redis://host:6379: {error}") from None
        except redis.RedisError as error:
            raise UnfitError(
                f"Cannot use Redis at {without_password(url)}: {error}",
                "Start it or correct INSPAN_URL; unset INSPAN_URL to use a private one on this machine.",
            ) from None
        client.set_retry(Retry(ConstantBackoff(RETRY_S), int(patience_s / RETRY_S)))
        return cls(client, patience_s)

    def call(self, operation: str, *binary: bytes, **arguments: Any) -> Any:
        """Run one operation of the Lua script. Lua cannot tell an empty list from an empty table: both come as {}."""
        text = json.dumps(_without_nulls(arguments), ensure_ascii=False).encode(errors="replace")
        deadline = time.monotonic() + self._patience_s
        while True:
            try:
                return json.loads(self._script(args=[operation, text, *binary]))
            except redis.ResponseError as error:
                if not CANNOT_WRITE.search(str(error)):
                    raise
                if time.monotonic() >= deadline:
                    raise redis.ConnectionError(f"Redis cannot store anything: {error}") from None
            time.sleep(RETRY_S)

    def now(self) -> float:
        """Return the time on Redis's clock, by which the ledger keeps all of its times."""
        seconds, microseconds = self.redis.time()
        return float(seconds + microseconds / 1e6)

    def field(self, hash_key: str, name: str) -> str:
        """Return a field of a hash; empty if there is none."""
        value: bytes | None = self.redis.hget(hash_key, name)
        return value.decode() if value else ""


def key(*parts: str | int) -> str:
    return PREFIX + ":".join(map(str, parts))


def read_url(url: str) -> dict[str, Any]:
    return dict(parse_url(url))  # type: ignore[no-untyped-call]


def _connection_options(url: str, timeout_s: float | None) -> dict[str, Any]:
    options = {
        "socket_connect_timeout": 5,
        "socket_timeout": 30,
        **read_url(url),
        "protocol": 2,
        "decode_responses": False,
        "retry": Retry(NoBackoff(), 0),
        "max_connections": sys.maxsize,  # one for each thread that calls; the default is 100
    }
    if timeout_s:
        options["socket_timeout"] = timeout_s
    return options


def _without_nulls(value: Any) -> Any:
    """A JSON null is true in Lua."""
    if isinstance(value, dict):
        return {name: _without_nulls(item) for name, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return value
