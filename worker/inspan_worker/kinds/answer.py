"""One agent answers. It may run the code, and a gate of its own may check it, but nothing that it changes lands."""

from inspan_worker.attempt.kind import Kind
from inspan_worker.kinds.code import converse

ANSWER = Kind(has_checkout=True, has_setup=True, has_gates=True, start=converse)
