"""The lines by which test runners, compilers and linters start to tell of a failure."""

import re


def _at_line_start(*patterns: str) -> re.Pattern[str]:
    """To find a line end is many times faster than to try `^` at every character."""
    return re.compile("\n(?:" + "|".join(patterns) + ")")


REPORT = _at_line_start(
    r"E   ",  # pytest
    r"={70}\n(?:FAIL|ERROR): ",  # unittest
    r"  ● (?!Console)",  # jest
    r"  \d+ failing\n",  # mocha
    r"⎯+ (?:Failed|Unhandled) ",  # vitest
    r"✖ failing tests:",  # node --test
    r" {0,16}(?:not ok \d++(?!.*# TODO)|--- FAIL: )",  # TAP, go test
    r"panic: ",  # go
    r"---- \S+ stdout ----",  # cargo test
    r"error(?:\[E\d+\]|: .*\n +--> )",  # rustc
    r"[^\s:(]++(?:\(\d+,\d+\): |(?::\d+){1,2}(?:: | - ))(?:fatal )?error\b",  # gcc, clang, javac, mypy, tsc
    r"[^\s:]++(?<=\.go):\d+:\d+: ",  # go build, go vet
    r" +\d+:\d+ +error  ",  # eslint
    r"Failures:\n",  # rspec
    r"- hook id: \S+\n(?:- duration: .*\n)?- (?:exit code|files were modified)",  # pre-commit
)
MENTION = re.compile(
    r"FAIL|ERROR|Traceback \(most|Error(?::| \[| \d)|error:|fatal:|: \*\*\* |npm (?:ERR!|error)|undefined reference"
    r"|Segmentation fault|[Ff]ailed\b(?<!\b0 failed)(?<!xfailed)|✕|✗|✖"
)
"""Tests that pass print such words too."""

SIGNS = (REPORT, MENTION)
"""The surest is first."""

MOST_LINE_CHARACTERS = 300


def first_failure(output: str) -> str:
    """Return the line of the first failure, or else the last line; without numbers, so that runs can be compared."""
    text = f"\n{output.rstrip()}\n"
    ends = (found.end() for sign in SIGNS if (found := sign.search(text)))
    inside = next(ends, len(text)) - 1
    line = text[text.rfind("\n", 0, inside) + 1 : text.find("\n", inside)]
    return re.sub(r"\d+", "", line)[:MOST_LINE_CHARACTERS]
