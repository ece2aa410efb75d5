"""Whether an English statement gives a value that holds or one that has ended, where nobody has said which."""

import re

FORMER = re.compile(r"\b(formerly|previously|(former|previous) .*(was|were)|used to (be|have|listen|own|use))\b")
PRESENT = re.compile(r"\b(now|currently)\b")
# As in "Tarn, formerly Osier, listens on 80" and "It listens on the previously unused port 80".
SAYS_MORE = re.compile(
    r"(?<!^formerly)(?<!^previously), |[;(]|\b(and|but|is|are|now|currently)\b"
    r"|\b(a|the|its) (formerly|previously)\b|(?<!was )(?<!were )\b(formerly|previously) (called|known|named)\b"
)


def is_current(statement: str) -> bool | None:
    """Return None unless its words leave no doubt."""
    words = " ".join(statement.casefold().split())
    if FORMER.search(words):
        return None if SAYS_MORE.search(words) else False
    return True if PRESENT.search(words) else None
