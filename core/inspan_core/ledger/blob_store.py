"""Large files that belong to a repository and outlast a run: bundles of its bases, and Git LFS objects.

repo:KEY:blob:NAME   list    the file, in chunks
repo:KEY:blobs       set     each NAME
repo:KEY:base        string  the base that was stored last, which the next one builds on
"""

import itertools
import secrets
import tempfile
from dataclasses import dataclass
from functools import partial
from typing import IO

from inspan_core.errors import UnfitError
from inspan_core.ledger.ledger import Ledger, key

CHUNK_BYTES = 4 * 1024 * 1024
ABANDONED_S = 3600
LOST = "Redis lost a part of the repository while it was being sent. Submit the job again."


@dataclass(frozen=True)
class BlobStore:
    ledger: Ledger
    repo: str

    def has(self, name: str) -> bool:
        return bool(self.ledger.redis.exists(self._key("blob", name)))

    def put(self, name: str, file: IO[bytes], *, is_base: bool = False) -> None:
        """Store a file, whole or not at all. The first of two writers wins, so a reader never sees a mix.

        redis-py sends a command again when its reply is lost, so each step here can be repeated.
        """
        redis, draft, final = self.ledger.redis, self._key("draft", secrets.token_hex(8)), self._key("blob", name)
        chunks = itertools.chain([file.read(CHUNK_BYTES)], iter(partial(file.read, CHUNK_BYTES), b""))
        for index, chunk in enumerate(chunks):
            adding = redis.pipeline().rpush(draft, chunk).ltrim(draft, 0, index).expire(draft, ABANDONED_S)
            if adding.execute()[0] <= index:
                raise UnfitError(LOST)
        finish = redis.pipeline().renamenx(draft, final).persist(final).delete(draft).sadd(self._key("blobs"), name)
        if not finish.exists(final).execute(raise_on_error=False)[-1]:
            raise UnfitError(LOST)
        if is_base:
            redis.set(self._key("base"), name)

    def get(self, name: str) -> IO[bytes] | None:
        chunks = self.ledger.redis.llen(self._key("blob", name))
        if not chunks:
            return None
        file = tempfile.SpooledTemporaryFile(CHUNK_BYTES)  # noqa: SIM115 - the caller closes it
        for index in range(chunks):
            file.write(self.ledger.redis.lindex(self._key("blob", name), index))
        file.seek(0)
        return file

    def last_base(self) -> str | None:
        return (self.ledger.redis.get(self._key("base")) or b"").decode() or None

    def clear(self) -> None:
        redis = self.ledger.redis
        names = [name.decode() for name in redis.smembers(self._key("blobs"))]
        redis.unlink(self._key("base"), self._key("blobs"), *(self._key("blob", name) for name in names))

    def _key(self, *parts: str) -> str:
        return key("repo", self.repo, *parts)
