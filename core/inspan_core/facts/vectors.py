"""Search by meaning. A vector's signs, 1 bit a dimension, make a shortlist; its bytes then give the cosine."""

from collections.abc import Collection

import numpy
from numpy.typing import NDArray

from inspan_core.facts.embedder import Embedder

SHORTLIST = 3000
LEAST_COSINE = 0.25
"""Something is always nearest. Below this, it is no more alike than unrelated sentences are."""


class Vectors:
    """One row for each slot of the index. A slot with no vector of this embedder's has zeros."""

    def __init__(self, embedder: Embedder) -> None:
        self.field = embedder.name.encode()
        self._embedder = embedder
        self._blank = bytes(len(embedder.embed("")))
        self._rows = bytearray()
        self._signs = self._signs_of(self._matrix)

    def append(self, vector: bytes | None) -> None:
        self._rows += vector or self._blank

    def remove(self, slot: int) -> None:
        self._matrix[slot] = 0

    def search(self, query: str, limit: int, also: Collection[int]) -> dict[int, float]:
        """Return the cosines of the nearest slots, and of those in `also` that have a vector."""
        vector = numpy.frombuffer(self._embedder.embed(query), numpy.int8)
        slots = numpy.concatenate([numpy.fromiter(also, numpy.intp), self._shortlist(vector, max(limit, SHORTLIST))])
        rows, unit = self._matrix[slots].astype(numpy.float32), (vector / numpy.linalg.norm(vector)).astype("float32")
        lengths = numpy.sqrt(numpy.einsum("ij,ij->i", rows, rows))
        cosines = numpy.einsum("ij,j->i", rows, unit) / numpy.maximum(lengths, 1)
        nearest = numpy.argsort(-cosines[len(also) :])[:limit] + len(also)
        kept = numpy.concatenate([lengths[: len(also)].nonzero()[0], nearest[cosines[nearest] >= LEAST_COSINE]])
        return dict(zip(slots[kept].tolist(), cosines[kept].tolist(), strict=True))

    @property
    def _matrix(self) -> NDArray[numpy.int8]:
        return numpy.frombuffer(self._rows, numpy.int8).reshape(-1, len(self._blank))

    def _shortlist(self, vector: NDArray[numpy.int8], size: int) -> NDArray[numpy.intp]:
        matrix = self._matrix
        if len(matrix) <= size:
            return numpy.arange(len(matrix))
        for start in range(self._signs.shape[1], len(matrix), 10_000):  # in pieces, to spare a copy of the whole
            self._signs = numpy.hstack([self._signs, self._signs_of(matrix[start : start + 10_000])])
        distances = numpy.bitwise_count(self._signs ^ self._signs_of(vector[None])).sum(axis=0, dtype=numpy.uint16)
        return numpy.argpartition(distances, size)[:size]

    @staticmethod
    def _signs_of(rows: NDArray[numpy.int8]) -> NDArray[numpy.uint64]:
        """One column of 64-bit words for each row."""
        words = rows.shape[1] // 64
        return numpy.ascontiguousarray(numpy.packbits(rows[:, : words * 64] > 0, axis=1).view(numpy.uint64).T)
