"""Asking Sentinels where the primary is.

redis-py asks only when it connects, and a primary that has been replaced takes writes for some seconds more, all of
which are lost. So this is asked before each command, and knows of a failover from its start.
"""

import math
import threading
import time
from dataclasses import dataclass
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from inspan_core.ledger.connection.redis_url import HostAndPort, RedisUrl

FRESH_S = 0.1
"""Sentinel takes at least this long from beginning a failover to promoting a replica."""
PROMOTION_S = 2
"""How long commands wait for a promotion that is under way."""
REST = 10
"""A Sentinel that has failed is left alone for this many times as long as it took to."""


@dataclass(frozen=True)
class SentinelView:
    epoch: int
    primary: HostAndPort
    is_promoting: bool


class Sentinels:
    def __init__(self, url: RedisUrl, timeout_s: float) -> None:
        self._name = url.primary_name
        self._clients = {address: _client(url, address, timeout_s) for address in url.sentinels}
        self._resting_until = dict.fromkeys(url.sentinels, -math.inf)
        self._problems: dict[HostAndPort, str] = {}
        self._lock = threading.Lock()
        self._primary: HostAndPort | None = None
        self._asked_at = -math.inf
        self._promoting_since = math.inf

    def primary(self) -> HostAndPort:
        """While no Sentinel answers, the last that they named stands."""
        with self._lock:
            if time.monotonic() - self._asked_at >= FRESH_S:
                self._ask_all()
                while 0 <= time.monotonic() - self._promoting_since < PROMOTION_S:
                    time.sleep(FRESH_S)
                    self._ask_all()
            if not self._primary:
                problems = "; ".join(f"{host}:{port}: {text}" for (host, port), text in self._problems.items())
                raise redis.ConnectionError(f"No Sentinel names a primary {self._name!r} ({problems}).")
            return self._primary

    def _ask_all(self) -> None:
        """One that was cut off names an old primary, with an old epoch."""
        views = [view for address in self._clients if (view := self._ask(address))]
        self._asked_at = time.monotonic()
        if views:
            self._primary = max(views, key=lambda view: view.epoch).primary
        if any(view.is_promoting for view in views):
            self._promoting_since = min(self._promoting_since, self._asked_at)
        else:
            self._promoting_since = math.inf

    def _ask(self, address: HostAndPort) -> SentinelView | None:
        began = time.monotonic()
        if began < self._resting_until[address]:
            return None
        try:
            asking = self._clients[address].pipeline(transaction=False)
            asking.execute_command("SENTINEL MASTER", self._name)
            asking.execute_command("SENTINEL GET-MASTER-ADDR-BY-NAME", self._name)
            state, (host, port) = asking.execute()
        except redis.RedisError as error:
            self._problems[address] = str(error).rpartition("caused error: ")[2]
            self._resting_until[address] = time.monotonic() + REST * (time.monotonic() - began)
            return None
        # The state has the old primary until every replica follows the new one. The address changes at the promotion.
        is_promoting = "failover_in_progress" in state["flags"] and (state["ip"], state["port"]) == (host, port)
        return SentinelView(int(state["config-epoch"]), (host, port), is_promoting)


def _client(url: RedisUrl, address: HostAndPort, timeout_s: float) -> Any:
    options = {name: value for name, value in url.options.items() if name.startswith(("ssl_", "connection_class"))}
    options |= url.sentinel_login
    options |= {"host": address[0], "port": address[1], "protocol": 2, "decode_responses": True}
    options |= {"socket_timeout": timeout_s, "socket_connect_timeout": timeout_s, "retry": Retry(NoBackoff(), 1)}
    return redis.Redis.from_pool(redis.ConnectionPool(**options))
