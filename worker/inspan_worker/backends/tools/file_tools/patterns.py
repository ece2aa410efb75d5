"""Regular expressions as models write them: for Python, Perl, ripgrep or grep."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress

from .refusal import Refusal

POSIX_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "ascii": r"\x00-\x7f",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\s",
    "upper": "A-Z",
    "word": r"\w",
    "xdigit": "0-9a-fA-F",
}
IN_PYTHON = {r"\z": r"\Z", r"\h": r"[ \t]", "(?<": "(?P<"} | {f"[:{name}:]": to for name, to in POSIX_CLASSES.items()}
FOREIGN = re.compile(r"\\Q(.*?)(?:\\E|$)|\\x\{([0-9a-fA-F]+)\}|\\.|\[:\w+:\]|\(\?<(?![=!])")
UNKNOWN = re.compile(r"(?<!\\)\\[pPKRGX]")
LEADING_FLAGS = re.compile(r"^(\^|\\b)(\(\?[imsx]+\))")
BASIC = re.compile(r"\\.|[|(){}+?]")
SPANS_LINES = re.compile(r"\n|(?<![\\^])\\n|\(\?[a-z]*s[a-z]*[):]|\[\\s\\S\]")


def readings(pattern: str) -> Iterator[tuple[re.Pattern[str], str]]:
    """Yield what a pattern may mean, the likeliest first, with the note that the model then needs."""
    try:
        regex = _compile(pattern)
    except re.error as error:
        if "(?" in pattern or UNKNOWN.search(pattern):
            raise Refusal(f"This tool cannot run that pattern: {error.msg}. It takes Python's syntax.") from None
        yield re.compile(re.escape(pattern)), f"[Searched for as plain text. As a regular expression: {error.msg}.]"
    else:
        yield regex, ""
        if re.search(r"\w[(\[]|\$\w|\w ?[*+] ", pattern):
            yield re.compile(re.escape(pattern)), "[No match as a regular expression. These match as plain text.]"
    others = {}
    if re.search(r"\\[|<>+{]", pattern):
        others[BASIC.sub(_from_basic, pattern)] = "[Read in grep's basic syntax.]"
    if r"\|" in pattern:
        others[pattern.replace(r"\|", "|")] = r"[Read with \| as |.]"
    for other, note in others.items():
        with suppress(re.error):
            yield _compile(other), note


def spans_lines(regex: re.Pattern[str]) -> bool:
    return bool(SPANS_LINES.search(regex.pattern))


def _compile(pattern: str) -> re.Pattern[str]:
    pattern = LEADING_FLAGS.sub(r"\2\1", pattern)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # about `[[`
        return re.compile(FOREIGN.sub(_in_python, pattern), re.MULTILINE)


def _in_python(found: re.Match[str]) -> str:
    quoted, code_point = found.groups()
    if quoted is not None:
        return re.escape(quoted)
    if code_point:
        return rf"\U{code_point:0>8}"
    return IN_PYTHON.get(found[0], found[0])


def _from_basic(found: re.Match[str]) -> str:
    """There a backslash makes these signs special, and not plain."""
    sign = found[0]
    if sign in (r"\<", r"\>"):
        return r"\b"
    if len(sign) == 1:
        return f"\\{sign}"
    return sign[1] if sign[1] in "|(){}+?" else sign
