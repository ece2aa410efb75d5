"""The repositories of format 1, which kept all that it had of one until the last of its runs went."""

import json
from collections.abc import Iterable
from typing import Any

from inspan_core.ledger.ledger import Ledger, key
from inspan_core.ledger.repository_store import REPOSITORIES

BUNDLE_SIGNATURE = b"# v3 git bundle\n"
ALL_OF_FORMAT_1 = "format-1"


def hold_old_repositories(ledger: Ledger, changes: Any, run: str, source_keys: Iterable[str]) -> None:
    """Have an old run hold all blobs of its repositories. The writes go into the pipeline `changes`."""
    for source_key in source_keys:
        names = [name.decode() for name in ledger.redis.smembers(key("repo", source_key, "blobs"))]
        if names:
            _write_catalog(ledger, changes, source_key, names)
        if names or ledger.redis.hexists(key("repo", source_key, "catalog"), ALL_OF_FORMAT_1):
            changes.hset(key("repo", source_key, "holders"), run, ALL_OF_FORMAT_1)


def _write_catalog(ledger: Ledger, changes: Any, source_key: str, names: list[str]) -> None:
    entries = {ALL_OF_FORMAT_1: _entry(names, is_commit=False)}
    for name in names:
        needs = _prerequisites(ledger, source_key, name)
        entries[name] = _entry(needs or [], is_commit=needs is not None)
    changes.hset(key("repo", source_key, "catalog"), mapping=entries).sadd(REPOSITORIES, source_key)
    changes.unlink(key("repo", source_key, "blobs"), key("repo", source_key, "base"))


def _entry(needs: list[str], *, is_commit: bool) -> str:
    return json.dumps({"needs": " ".join(needs), "sent": 0, "is_commit": is_commit, "depth": 0})


def _prerequisites(ledger: Ledger, source_key: str, name: str) -> list[str] | None:
    """Return None for what is no bundle."""
    start = ledger.redis.lindex(key("repo", source_key, "blob", name), 0) or b""
    if not start.startswith(BUNDLE_SIGNATURE):
        return None
    header = start.partition(b"\n\n")[0].split(b"\n")
    return [line[1:].split()[0].decode() for line in header if line.startswith(b"-")]
