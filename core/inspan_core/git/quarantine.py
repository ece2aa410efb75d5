"""Keeping short-lived objects out of a cache, from which nothing can be taken while it is in use."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

ALTERNATES = "GIT_ALTERNATE_OBJECT_DIRECTORIES"

_folder: ContextVar[Path | None] = ContextVar("quarantine", default=None)


@contextmanager
def quarantine(folder: Path | None) -> Iterator[None]:
    """Meanwhile, git in this thread writes the new objects of any cache to `folder`, and reads from both.

    None lifts that.
    """
    if folder:
        folder.mkdir(exist_ok=True)
    before = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(before)


def is_in_quarantine() -> bool:
    return _folder.get() is not None


def with_quarantine(env: Mapping[str, str]) -> Mapping[str, str]:
    """Return the environment that git is to have now."""
    folder = _folder.get()
    if not folder or "GIT_DIR" not in env:
        return env
    alternates = [quoted(os.path.join(env["GIT_DIR"], "objects"))]
    if ALTERNATES in env:
        alternates.append(env[ALTERNATES])
    return {**env, "GIT_OBJECT_DIRECTORY": str(folder), ALTERNATES: os.pathsep.join(alternates)}


def quoted(value: str) -> str:
    """As git reads a value in a config file, or a path in a list."""
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
