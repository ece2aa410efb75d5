"""Whether a test file's imports have only grown, so that each name in its tests means what it did."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from inspan_worker.checks.blocks import Block
from inspan_worker.checks.languages import IMPORT, IMPORT_WORDS

WORD = re.compile(r"""["'<][^"'>]*["'>]|[\w$]+|\*""")
SOURCE = re.compile(r"""\bfrom \S+|\brequire\(.*?\)|(?:[\w$]+(?:\.|::|\\))+""")
ORIGINAL_NAME = re.compile(r"(?:[\w$]+|\*)(?: as |: )")


@dataclass(frozen=True)
class ImportStatement:
    sources: frozenset[str]
    names: Counter[str]
    """What it binds."""
    words: frozenset[str]

    def covers(self, other: "ImportStatement") -> bool:
        return self.sources >= other.sources and self.names >= other.names and self.words >= other.words


def is_import(block: Block) -> bool:
    code = " ".join(line.code for line in block.all_lines())
    return bool(IMPORT.search(code)) and ";" not in code.rstrip(";")


def only_grow(old: Sequence[Block], new: Sequence[Block], names_in_use: Collection[str]) -> bool:
    before, after = list(map(_read, old)), list(map(_read, new))
    if not all(any(statement.covers(earlier) for statement in after) for earlier in before):
        return False
    if any(statement not in before and _binds_unknown_names(statement) for statement in after):
        return False
    gained = _all_names(after) - _all_names(before)
    return not any(name in names_in_use for name in gained)


def _read(block: Block) -> ImportStatement:
    text = " ".join(line.text for line in block.all_lines())
    sources = frozenset(source.rstrip(";") for source in SOURCE.findall(text))
    bound = WORD.findall(ORIGINAL_NAME.sub(" ", SOURCE.sub(" ", text)))
    names = Counter(name for name in bound if name not in IMPORT_WORDS)
    return ImportStatement(sources, names, frozenset(WORD.findall(text)))


def _binds_unknown_names(statement: ImportStatement) -> bool:
    """Only in Python does a star outrank what was imported by name."""
    return "*" in statement.names and "from" in statement.words


def _all_names(statements: Sequence[ImportStatement]) -> Counter[str]:
    return sum((statement.names for statement in statements), Counter())
