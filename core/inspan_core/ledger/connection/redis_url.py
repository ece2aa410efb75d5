"""What INSPAN_URL says."""

import re
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from redis.connection import parse_url

SENTINEL_SCHEMES = {"sentinel": "redis", "redis+sentinel": "redis", "rediss+sentinel": "rediss"}
SENTINEL_PORT = 26379
SENTINEL_FORM = "redis+sentinel://host:26379,other:26379/NAME"
FURTHER_SENTINEL = re.compile(r";(?=sentinel://)")

HostAndPort = tuple[str, int]


@dataclass(frozen=True)
class RedisUrl:
    options: dict[str, Any] = field(repr=False)
    """For redis-py's connections to the primary."""
    sentinels: tuple[HostAndPort, ...] = ()
    primary_name: str = ""
    sentinel_login: dict[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def parse(cls, url: str) -> Self:
        """Read one of redis-py's URLs, or one that names Sentinels. Raise ValueError for anything else."""
        scheme = url.partition("://")[0].lower()
        if scheme not in SENTINEL_SCHEMES:
            return cls(_options_of(url))

        # Celery's form has a URL for each Sentinel. The first has the login and the path, and any may have options.
        parts = [_split(each) for each in FURTHER_SENTINEL.split(url)]
        login, _, path, _ = parts[0]
        query = "&".join(query for *_, query in parts)
        options = _options_of(f"{SENTINEL_SCHEMES[scheme]}://{login}@?{query}")
        steps = [unquote(step) for step in path.split("/") if step]
        name = options.pop("master_name", "")
        if steps and steps[-1].isdecimal():
            options.setdefault("db", int(steps.pop()))
        if len(steps) > 1 or not (name or steps):
            raise ValueError(f"a Sentinel URL ends with the name of its primary, as in {SENTINEL_FORM}")
        sentinel_login = {
            what: options.pop(f"sentinel_{what}") for what in ("username", "password") if f"sentinel_{what}" in options
        }
        sentinels = tuple(_host_and_port(host) for _, hosts, *_ in parts for host in hosts.split(","))
        return cls(options, sentinels, name or steps[0], sentinel_login)

    @property
    def is_socket(self) -> bool:
        return "path" in self.options

    @property
    def db(self) -> int:
        return int(self.options.get("db", 0))


def _options_of(url: str) -> dict[str, Any]:
    return dict(parse_url(url))  # type: ignore[no-untyped-call]


def _split(url: str) -> tuple[str, str, str, str]:
    """Return the login, hosts, path and query. urllib refuses a list of hosts that has an IPv6 address."""
    place, _, query = url.partition("://")[2].partition("?")
    authority, _, path = place.partition("/")
    login, _, hosts = authority.rpartition("@")
    return login, hosts, path, query


def _host_and_port(text: str) -> HostAndPort:
    try:
        parts = urlsplit(f"//{text}")
        if parts.hostname:
            return parts.hostname, parts.port or SENTINEL_PORT
    except ValueError:  # whose text may quote a part of a password that has a slash
        pass
    raise ValueError(f"each Sentinel is a host and a port, as in {SENTINEL_FORM}")
