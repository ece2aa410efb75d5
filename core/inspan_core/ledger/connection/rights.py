"""What an ACL user has to be allowed, and the proof that it is.

Redis checks a command's rights when it joins a transaction. So each joins one, which is never carried out.
"""

import re
from dataclasses import dataclass
from typing import Any

import redis

from inspan_core.errors import UnfitError

PATTERN = "inspan:*"
PROBE = "inspan:1:rights"
"""The name of a key and of a channel."""
OF_SCRIPT = {
    0: "TIME",
    1: "DEL EXISTS GET HGETALL HKEYS HLEN HVALS LLEN PERSIST RPOP SCARD SMEMBERS TTL TYPE UNLINK ZCARD",
    2: "EXPIRE HDEL HEXISTS HGET HMGET LINDEX LPOS LPUSH RENAME RPUSH SADD SET SISMEMBER SREM XDEL ZREM ZSCORE",
    3: "HINCRBY HINCRBYFLOAT HSET HSETNX LRANGE XRANGE XREVRANGE ZADD ZCOUNT ZINCRBY ZRANGE ZRANGEBYSCORE "
    "ZREMRANGEBYSCORE ZUNIONSTORE",
    4: "XADD",
}
"""The commands that the ledger's operations may run, by their least number of arguments."""
OF_CLIENTS = {
    0: "PING UNSUBSCRIBE",
    1: "PTTL SUBSCRIBE",
    2: "BRPOP HSCAN PEXPIRE PUBLISH",
    3: "ZREVRANGE",
}
"""Those that only workers, Celery and readers send."""
WITH_OWN_WORDS = [
    ("EVALSHA", "0" * 40, 0),
    ("SCRIPT EXISTS", "0" * 40),
    ("SCRIPT LOAD", "return"),
    ("XREAD", "STREAMS", PROBE, 0),
]


@dataclass(frozen=True)
class LackingRights:
    user: str
    commands: list[str]
    keys: bool = False
    channels: bool = False

    def __bool__(self) -> bool:
        return bool(self.commands or self.keys or self.channels)

    def as_error(self) -> UnfitError:
        things, rules = [], []
        if self.keys:
            things.append(f"the keys {PATTERN}")
            rules.append(f"~{PATTERN}")
        if self.channels:
            things.append(f"the channels {PATTERN}")
            rules.append(f"&{PATTERN}")
        things += self.commands
        rules += [f"+{command.lower().replace(' ', '|')}" for command in self.commands]
        return UnfitError(
            f"The Redis user {self.user} may not use {', '.join(things)}.",
            f"Have an administrator of that Redis run: ACL SETUSER {self.user} {' '.join(rules)}",
        )


def require_rights(client: Any, *, only_of_script: bool = False) -> None:
    """Raise UnfitError, with the line that grants them, unless the user has them all."""
    commands = _with_arguments(OF_SCRIPT)
    if not only_of_script:
        commands += _with_arguments(OF_CLIENTS) + WITH_OWN_WORDS
    connection = client.connection_pool.get_connection()
    try:
        lacking = connection.retry.call_with_retry(
            lambda: _try_out(connection, commands), lambda _: connection.disconnect()
        )
    finally:
        connection.disconnect()  # which discards the transaction
        client.connection_pool.release(connection)
    if lacking:
        raise lacking.as_error()


def _with_arguments(names_by_count: dict[int, str]) -> list[tuple[Any, ...]]:
    return [(name, *[PROBE] * count) for count, names in names_by_count.items() for name in names.split()]


def _try_out(connection: Any, commands: list[tuple[Any, ...]]) -> LackingRights:
    user = connection.username or "default"
    connection.send_command("MULTI")
    if _refusal(connection):  # then the others would be carried out
        return LackingRights(user, ["MULTI", "EXEC"])
    connection.send_packed_command(connection.pack_commands(commands))
    refused, keys, channels = [], False, False
    for name, *_ in commands:
        refusal = _refusal(connection)
        if re.search(r"to access .*\bkeys?\b", refusal):
            keys = True
        elif re.search(r"to access .*\bchannels?\b", refusal):
            channels = True
        elif refusal:
            refused.append(name)
    return LackingRights(user, sorted(refused), keys, channels)


def _refusal(connection: Any) -> str:
    """Read a reply. A full memory or disk refuses a command too, but only after its rights have been checked."""
    try:
        connection.read_response()
    except redis.ResponseError as error:
        if isinstance(error, redis.exceptions.NoPermissionError) or str(error).startswith("unknown command"):
            return str(error)
    return ""
