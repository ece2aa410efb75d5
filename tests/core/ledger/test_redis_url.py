"""The forms of a Sentinel URL, and how long a command is repeated."""

import pytest
import redis

from inspan_core.ledger.connection import patience
from inspan_core.ledger.connection.redis_url import RedisUrl
from inspan_core.urls import without_password

BOTH = (("a", 26379), ("b", 5000))


@pytest.mark.parametrize(
    ("url", "sentinels", "options"),
    [
        ("redis+sentinel://a,b:5000/main", BOTH, {}),
        ("redis+sentinel://me:se%2Fcret@a,b:5000/main/2", BOTH, {"username": "me", "password": "se/cret", "db": 2}),
        ("sentinel://:secret@a/1;sentinel://:secret@b:5000/1?master_name=main", BOTH, {"password": "secret", "db": 1}),
        ("sentinel://[::1]:1,b:2/main?db=3&sentinel_password=secret", (("::1", 1), ("b", 2)), {"db": 3}),
        (
            "rediss+sentinel://a,b:5000/main?ssl_ca_certs=/ca",
            BOTH,
            {"ssl_ca_certs": "/ca", "connection_class": redis.SSLConnection},
        ),
    ],
)
def test_a_sentinel_url_names_its_sentinels_and_is_shown_without_passwords(url, sentinels, options):
    parsed = RedisUrl.parse(url)
    assert (parsed.sentinels, parsed.primary_name, parsed.options) == (sentinels, "main", options)
    assert "cret" not in without_password(url) + repr(parsed)


@pytest.mark.parametrize("rest", ["a", "a/0", "a/main/other", "/main", "a,/main", "a:port/main", "a:99999/main"])
def test_a_wrong_sentinel_url_is_answered_with_the_right_form(rest):
    with pytest.raises(ValueError, match=r"as in redis\+sentinel://"):
        RedisUrl.parse(f"sentinel://{rest}")


def test_patience_counts_seconds_and_not_tries(monkeypatch):
    tries = []

    def time_out():
        tries.append(10)
        raise redis.TimeoutError

    monkeypatch.setattr(patience, "time", type("Clock", (), {"monotonic": lambda: sum(tries)}))
    with pytest.raises(redis.TimeoutError):
        patience.Patience(3).call_with_retry(time_out, lambda _: None)
    assert len(tries) == 2
