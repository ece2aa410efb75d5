"""The connection to the ledger."""

import json
import time
from typing import Any, Self

import redis

from inspan_core.errors import InputError, UnfitError
from inspan_core.ledger.connection.patience import RETRY_S, Patience
from inspan_core.ledger.connection.primary import Primary
from inspan_core.ledger.connection.rights import require_rights
from inspan_core.ledger.operations import script
from inspan_core.settings import Settings
from inspan_core.urls import without_password

PREFIX = "inspan:1:"
FREE_THE_DISK = "Free space on that disk. For the private Redis, `inspan prune` does."
Unreachable = (redis.ConnectionError, redis.TimeoutError)


class CannotStore(redis.ConnectionError):
    """Redis answers reads, but refuses writes until its disk takes them again."""


class Ledger:
    def __init__(self, client: redis.Redis, patience_s: float = 0) -> None:
        self._patience_s = patience_s
        self.redis: Any = client  # redis-py types each reply as "a value or an awaitable"
        """For reading. Every write is an operation."""
        self._script = client.register_script(script())
        self._may_write = False

    @classmethod
    def connect(
        cls, url: str, *, patience_s: float = 0, lease_s: float = Settings.lease_s, timeout_s: float | None = None
    ) -> Self:
        """Fail at once if Redis is not there now; ride out later outages of up to `patience_s`."""
        try:
            ledger = cls(redis.Redis.from_pool(Primary(url, lease_s, timeout_s).pool()), patience_s)
            ledger.disk_problem()  # a Redis that has one can still be read
        except (ValueError, TypeError) as error:
            raise InputError(f"INSPAN_URL is not a Redis URL such as redis://host:6379: {error}") from None
        except redis.RedisError as error:
            raise UnfitError(
                f"Cannot use Redis at {without_password(url)}: {error}",
                "Start it or correct INSPAN_URL; unset INSPAN_URL to use a private one on this machine.",
            ) from error
        ledger.redis.set_retry(Patience(patience_s))
        return ledger

    def call(self, operation: str, *binary: bytes, **arguments: Any) -> Any:
        """Run one operation of the Lua script. Lua cannot tell an empty list from an empty table: both come as {}."""
        if not self._may_write:
            reply = self._run(operation, binary, arguments | {"only_read": True})
            if reply != {"would_write": True}:
                return reply
            self.require_right_to_write()
        return self._run(operation, binary, arguments)

    def require_right_to_write(self) -> None:
        """Redis does not undo the start of an operation whose later command the user may not run."""
        require_rights(self.redis, only_of_script=True)
        self._may_write = True

    def require_all_rights(self) -> None:
        """Those that workers and Flower need too."""
        require_rights(self.redis)
        self._may_write = True

    def disk_problem(self) -> str | None:
        """Return why Redis refuses writes, if its disk is why. It then refuses a PING too."""
        try:
            self.redis.ping()
        except redis.exceptions.NoPermissionError:
            return None  # `require_all_rights` names this with the others
        except redis.ResponseError as error:
            if problem := _disk_problem_in(error):
                return problem
            raise
        return None

    def now(self) -> float:
        """Return the time on Redis's clock, by which the ledger keeps all of its times."""
        seconds, microseconds = self.redis.time()
        return float(seconds + microseconds / 1e6)

    def field(self, hash_key: str, name: str) -> str:
        """Return a field of a hash; empty if there is none."""
        value: bytes | None = self.redis.hget(hash_key, name)
        return value.decode() if value else ""

    def _run(self, operation: str, binary: tuple[bytes, ...], arguments: dict[str, Any]) -> Any:
        text = json.dumps(_without_nulls(arguments), ensure_ascii=False).encode(errors="replace")
        deadline = time.monotonic() + self._patience_s
        while True:
            try:
                return json.loads(self._script(args=[operation, text, *binary]))
            except redis.ResponseError as error:
                problem = _disk_problem_in(error)
                if not (problem or str(error).startswith("BUSY")):  # with a long script
                    raise
                if time.monotonic() >= deadline and problem:
                    raise CannotStore(f"{problem} {FREE_THE_DISK}") from None
                if time.monotonic() >= deadline:
                    raise redis.ConnectionError(str(error)) from None
            time.sleep(RETRY_S)


def key(*parts: str | int) -> str:
    return PREFIX + ":".join(map(str, parts))


def _disk_problem_in(error: redis.ResponseError) -> str | None:
    _, found, cause = str(error).partition("MISCONF ")
    if not found:
        return None
    return f"Redis cannot write to its disk, so no work is stored and none starts ({cause.partition(' script: ')[0]})."


def _without_nulls(value: Any) -> Any:
    """A JSON null is true in Lua."""
    if isinstance(value, dict):
        return {name: _without_nulls(item) for name, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return value
