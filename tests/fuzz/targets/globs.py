"""A glob that a job may have can be used. It matches a file of its own name, and what docs/jobs.md says."""

import re

from pydantic import TypeAdapter, ValidationError

from inspan_core.globs import Globs
from inspan_core.job.values import Paths

SEEDS = ["tests/*.py\ftests/a/b.py", "./*.lock\fa/b.lock", "**/a\fb/a/c", "v[12]?.sql\fv1a.sql", "a*b*c\fab/c"]
WORDS = ["*", "**/", "/**", "./", "[!", "[^", "[a-z]", "[[:alpha:]]", "\\", "a" * 30, "a/" * 15, "*a*a*a"]
PATHS = TypeAdapter(Paths)
PLAIN = re.compile(r"[\w*]+(/[\w*]+)*")


def check(data):
    typed, _, path = data.decode(errors="ignore").partition("\f")
    try:
        [glob] = PATHS.validate_python(typed)
    except ValidationError:
        return
    globs = Globs([glob])
    is_matched = globs.matches(path[:200])
    if all(part.strip(". ") for part in glob.split("/")) and glob.isprintable():
        assert globs.matches(glob) and globs.matches(f"{glob}/a")
    if PLAIN.fullmatch(glob) and PLAIN.fullmatch(path) and "**" not in glob and len(path) < 30:
        assert is_matched == bool(re.fullmatch(glob.replace("*", ".*") + "(/.*)?", path))
