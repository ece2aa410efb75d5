"""The globs that models write, which are ripgrep's and the shell's. In a job's globs, a star crosses folders."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from .refusal import Refusal

INNERMOST_BRACES = re.compile(r"\{([^{}]*)\}")
SEPARATOR = re.compile(r"[\s,;|]+")
EXTENDED = re.compile(r"[@+!?*]\(")
ESCAPED = re.compile(r"\\(.)")


class FileGlob:
    """A glob without a slash is a name at any depth. One with a slash starts at `top` or at the working directory."""

    def __init__(self, text: str, top: str) -> None:
        if EXTENDED.search(text):
            raise Refusal(f"This tool cannot read the glob {text}. It knows *, **, ?, [a-z], {{a,b}} and a leading !.")
        self._wanted: list[list[str]] = []
        self._unwanted: list[list[str]] = []
        for expanded in dict.fromkeys(_without_braces(text.strip())):
            several = [glob for glob in SEPARATOR.split(expanded) if glob]
            for glob in several:
                side = self._unwanted if glob.startswith("!") else self._wanted
                side.extend(_readings(glob.removeprefix("!"), top))
            if len(several) > 1 and not expanded.startswith("!"):  # it may be one name with a space
                self._wanted.extend(_readings(expanded, top))
        self._cwd = os.getcwd()

    def matches(self, path: str) -> bool:
        names = os.path.normpath(os.path.join(self._cwd, path)).split("/")
        if any(_fits(parts, names) for parts in self._unwanted):
            return False
        return not self._wanted or any(_fits(parts, names) for parts in self._wanted)


def _without_braces(glob: str) -> Iterator[str]:
    braces = INNERMOST_BRACES.search(glob)
    if not braces:
        yield glob
        return
    for choice in braces[1].split(","):
        yield from _without_braces(glob[: braces.start()] + choice.strip() + glob[braces.end() :])


def _readings(glob: str, top: str) -> Iterator[list[str]]:
    """Yield the parts of each absolute glob that this one may stand for."""
    glob = ESCAPED.sub(r"[\1]", os.path.expanduser(glob).replace("[^", "[!")).rstrip("/")
    glob = re.sub(r"\*\*(?=[^/*])", "**/*", glob)
    if "/" not in glob:
        yield [*os.path.abspath(top).rstrip("/").split("/"), "**", glob]
        return
    paths = [os.path.join(top, glob.lstrip("/")), os.path.join(top, glob), glob]
    for path in dict.fromkeys(map(os.path.abspath, paths)):
        yield path.split("/")


def _fits(parts: Sequence[str], names: Sequence[str]) -> bool:
    for index, part in enumerate(parts):
        if part == "**":
            return any(_fits(parts[index + 1 :], names[start:]) for start in range(index, len(names)))
        # A file may really be named [id].tsx.
        if index == len(names) or not (part == names[index] or fnmatchcase(names[index], part)):
            return False
    names_a_folder = not parts or "*" not in parts[-1]
    return len(parts) == len(names) or names_a_folder
