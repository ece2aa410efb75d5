"""Reading what a failed hook has printed. The words are those of shells, runtimes and the pre-commit framework."""

import re

from inspan_worker.process.excerpt import LEFT_OUT

WHOLE_HOOK = ""
FAILED_PART = re.compile(r"^.*Failed\n- hook id: (.+)$", re.MULTILINE)
MISSING = re.compile(
    r"^.*(?:not found|cannot (?:run|exec|find)|can't open|bad interpreter|No such file|No module named"
    r"|could not determine executable|npx canceled).*$",
    re.MULTILINE | re.IGNORECASE,
)


NOT_INSTALLED = re.compile(r"^Executable `[^`/]+` not found$", re.MULTILINE)
"""The framework's own words about a program on PATH, which no work is to blame for."""


def failed_parts(output: str) -> dict[str, str]:
    """Return the output of each hook that the pre-commit framework ran in vain, by its id. Others are one part."""
    _, *pieces = FAILED_PART.split(output)
    texts = (LEFT_OUT.split(text)[0] for text in pieces[1::2])  # what follows a gap may be another hook's
    return dict(zip(pieces[::2], texts, strict=True)) or {WHOLE_HOOK: output}


def misses_the_same(output: str, other: str) -> bool:
    """Whether both complain, in the same words, that a program or a file is missing."""
    return not set(MISSING.findall(output)).isdisjoint(MISSING.findall(other))
