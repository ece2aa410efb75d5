"""The globs of `protect`, `keep` and `copy`. docs/jobs.md describes them.

Each is turned into lines of a .gitignore file, so that git and the pathspec library find the same files.
"""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

MOST_STARS = 8
THIS_FOLDER = "./"
"""With this in front, a star stays within one folder."""
WILDCARD = re.compile(r"[*?\[]")
SPECIAL_TO_GIT = re.compile(r"[*?\[\\]")
LAST_PART_IS_STARS = re.compile(r"(?<![^/])\*+$")
STARS = re.compile(r"(?:^|(?<=/))(\*\*/)|\*+(?=[^*])")
"""A part that stands for any number of folders, or else a star. A last star needs no help: what is in a folder that
matches, matches too."""


class Globs:
    """
    >>> globs = Globs(["Makefile", "tests/*.py"])
    >>> [globs.matches(path) for path in ("Makefile", "docs/Makefile", "tests/unit/test_a.py")]
    [True, False, True]
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        import pathspec  # most jobs have no glob, and need not wait for this

        self._patterns = list(patterns)
        self._spec = pathspec.PathSpec.from_lines("gitignore", ignore_lines(self._patterns))

    def matches(self, path: str) -> bool:
        return self._spec.match_file(path)

    def files_in(self, root: Path) -> Iterator[str]:
        """Yield the matching files, relative to `root`. No folder is entered that cannot have one."""
        for pattern in self._patterns:
            start = WILDCARD.split(pattern.removeprefix(THIS_FOLDER))[0]
            yield from filter(self.matches, _files_starting_with(root, start))


def ignore_lines(patterns: Iterable[str]) -> list[str]:
    lines = []
    for pattern in filter(None, patterns):
        path = pattern.removeprefix(THIS_FOLDER)
        as_typed = SPECIAL_TO_GIT.sub(r"\\\g<0>", path)  # a file may really be named [id].tsx
        forms = _forms(pattern)
        if not all(map(_is_readable, forms)):  # [post-id] has the range t-i, so its brackets can only be meant as such
            forms = _forms(re.sub(r"[\[\\]", r"\\\g<0>", pattern))
        lines += [f"/{form}" for form in (as_typed, *forms)]
    return list(dict.fromkeys(lines))


def _forms(pattern: str) -> list[str]:
    path = pattern.removeprefix(THIS_FOLDER)
    as_glob = LAST_PART_IS_STARS.sub("**", path)  # to pathspec, unlike git, `a/*` does not match a/b/c
    return [as_glob] if pattern.startswith(THIS_FOLDER) else list(_across_folders(as_glob))


def _is_readable(form: str) -> bool:
    if "[" not in form and "\\" not in form:
        return True
    import pathspec

    try:
        pathspec.PathSpec.from_lines("gitignore", [f"/{form}"])
    except (ValueError, re.error):
        return False
    return True


def _across_folders(pattern: str) -> Iterator[str]:
    """To git a star stays within one folder, so each is written in two ways: within one, and from one into another."""
    choices, position = [], 0
    for star in STARS.finditer(pattern):
        choices.append([pattern[position : star.start()]])
        choices.append(["**/"] if star[1] else ["*", "*/**/*"])
        position = star.end()
    for parts in itertools.product(*choices, [pattern[position:]]):
        yield "".join(parts)


def _files_starting_with(root: Path, start: str) -> Iterator[str]:
    folder, _, name_start = start.rpartition("/")
    if not (root / folder).is_dir():
        return
    for top in (root / folder).iterdir():
        if top.name == ".git" or not top.name.startswith(name_start):
            continue
        if top.is_file():
            yield str(top.relative_to(root))
        for inner, folders, names in os.walk(top):
            folders[:] = [name for name in folders if name != ".git"]
            paths = (Path(inner, name) for name in names)
            yield from (str(path.relative_to(root)) for path in paths if path.is_file())
