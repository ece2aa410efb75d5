"""The names and keys that lines define, as far as that shows without knowing their language."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

PROSE = re.compile(r".*\.(md|mdx|markdown|rst|adoc)|(change|history|news|authors|contrib|readme|release)[\w-]*(\.txt)?")
UNDERLINE = re.compile(r"([=~^-])\1{2,}")
DECLARES = "def|class|function|func|fn|fun|const|let|var|val|type|struct|enum|interface|trait|mod|module|message|define"
DEFINITIONS = [
    re.compile(pattern)
    for pattern in (
        r"func (\([^)]*\) \w+)",  # a method in Go
        rf"#?(?:[\w()]+ )*?(?:{DECLARES})\*? +(?:mut +)?([\w$.]+)",
        r"(?:it|test|describe|context)\b[\w.]*[( ]\s*[\"'`](.+)[\"'`]",
        r"case (.+?):",
        r"""["']([^"']+)["']\s*(?::|=>?)""",  # a quoted key
        r"(?:export +)?([\w$./@-]+(?:\[[^]]+\])?)\s*(?::|\??=)",  # a key, a target or an assignment
        r"""["']?([\w.-]+)(?:\[[\w,-]+\])? *(?:[<>~=!]=|[<>] *\d|["']?,?$)""",  # a requirement, or a bare entry
        r"(?:require +)?(\S+) v\d",  # a module in go.mod
        r"(?!(?:if|for|while|switch|catch)\b)(?:[\w<>\[\],*&:]+ +)*\*?([\w$]+) *\([^()]*\)[^;()]*\{$",  # a method
    )
]
NUMBER = re.compile(r"(?:[A-Z]\w*|\w[\w. <>,]* \w+) *= *(\d+)[,;]?$")
"""Of an enum's member or a message's field."""
IMPORT = re.compile(r"(?:from \S+ )?import +(?:type +)?(.+?)(?: from .*)?;?$")
LONGEST_LINE = 300
NO_NAMES = {"_", "else", "try", "finally", "except", "end", "fi", "done", "pass", "return", "break", "continue"}


def is_prose(path: str) -> bool:
    return bool(PROSE.fullmatch(PurePosixPath(path).name.lower()))


def headings(lines: Sequence[str]) -> dict[int, str]:
    """Return the headings of Markdown or reStructuredText, each by the number of its line."""
    found = {}
    for number, line in enumerate(lines):
        if re.match(r"#+ ", line):
            found[number] = line.lstrip("# ").lower()
        elif number and UNDERLINE.fullmatch(line):
            found[number - 1] = lines[number - 1].lower()
    return found


def names_in_code(lines: Iterable[str]) -> set[str]:
    """
    >>> sorted(names_in_code(["def area(shape):", '"port": 80,', "from a import b as c, d", "RED = 3"]))
    ['3', 'RED', 'area', 'c', 'd', 'port']
    """
    return {name for line in lines for name in _names_in(line[:LONGEST_LINE])} - NO_NAMES


def _names_in(line: str) -> Iterator[str]:
    if imported := IMPORT.match(line):
        entries = re.split(r"[,{}()]", imported[1].partition("#")[0])
        yield from (entry.split()[-1] for entry in entries if entry.strip())
        return
    if number := NUMBER.match(line):
        yield number[1]
    for pattern in DEFINITIONS:
        if found := pattern.match(line):
            yield re.sub(r"^\(\w+ \*?", "(", found[1])  # without the name of Go's receiver
            return
