"""How large a job may become. Aliases, defaults, `each` and templates all make much of little."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from inspan_core.errors import InputError

MAX_JOB_BYTES = 64 * 1024 * 1024
MAX_VALUES = 2_000_000
MAX_DEPTH = 64
"""Well within what pydantic reads back, and what jsonschema checks before Python's stack ends."""

TOO_LARGE = f"it expands to more than {MAX_JOB_BYTES >> 20} MB. Split it, or keep long text in a file that tasks name"
TOO_MANY = f"it expands to more than {MAX_VALUES:,} values. Split it, or repeat less"
TOO_DEEP = f"its values are nested more than {MAX_DEPTH} deep. Flatten them"


class Oversize(InputError):
    """Whoever knows the place puts that in front. It is no ValueError, or pydantic would print the whole input."""


class Size:
    """A running total, which raises Oversize at the first thing that is too much. Count a thing before making it."""

    def __init__(self) -> None:
        self._bytes = 0
        self._values = 0

    def add_bytes(self, count: int) -> None:
        self._bytes += count
        if self._bytes > MAX_JOB_BYTES:
            raise Oversize(TOO_LARGE)

    def add_text(self, text: str) -> None:
        self.add_bytes(bytes_in(text))

    def add_value(self, depth: int) -> None:
        self._values += 1
        if self._values > MAX_VALUES:
            raise Oversize(TOO_MANY)
        if depth > MAX_DEPTH:
            raise Oversize(TOO_DEEP)

    def add(self, data: Any, depth: int = 0) -> None:
        """Count data or a model. What it holds in several places counts in each, as it does once it is stored."""
        self.add_value(depth)
        if isinstance(data, str):
            self.add_text(data)
        elif isinstance(data, int):
            self.add_bytes(data.bit_length() // 3)  # about its digits
        else:
            for inner in self._values_in(data):
                self.add(inner, depth + 1)

    def _values_in(self, data: Any) -> Iterable[Any]:
        if isinstance(data, list | tuple | set | frozenset):
            return data
        if isinstance(data, BaseModel):
            return [getattr(data, name) for name in data.model_fields_set]
        if not isinstance(data, Mapping):
            return ()
        for name in data:
            self.add_text(str(name))
        return data.values()


def bytes_in(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))
