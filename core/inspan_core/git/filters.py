"""Which clean filters stop work. A filter is the user's code, often with a key, and no worker has it."""

import re
from collections.abc import Collection

from inspan_core.git.git import Git, joined

NEEDED_EVEN_IF_NOT_SET_UP = re.compile(r"^lfs$|crypt|sops|secret|vault|gpg|strongbox|(?<![a-z])age(?![a-z])|agebox")
NO_FILTER = ("unspecified", "unset", "set")


def filtered(git: Git, paths: Collection[str], configured: Collection[str] | None, *options: str) -> dict[str, str]:
    """Return those of these paths that may not be stored as they are, each with its filter.

    `configured` are the filters that the user's git has, if that is known. `options` are for `git check-attr`.
    """
    listing = git.names("check-attr", *options, "-z", "--stdin", "filter", stdin=joined(paths))
    named = {path: name for path, name in zip(listing[::3], listing[2::3], strict=True) if name not in NO_FILTER}
    return {path: name for path, name in named.items() if _is_needed(name, configured)}


def _is_needed(name: str, configured: Collection[str] | None) -> bool:
    """Git passes over a filter that is not set up. That is harmless for a formatter, and a leak in a locked clone."""
    return configured is None or name in configured or bool(NEEDED_EVEN_IF_NOT_SET_UP.search(name.lower()))
