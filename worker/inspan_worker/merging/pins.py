"""What a lock file's tool starts from, so that it keeps the versions that each side has pinned. It never lands."""

import posixpath
import re
from collections.abc import Callable, Sequence

from inspan_worker.merging.hunks import Hunk, Piece, lines_of, marked

PACKAGE = b"[[package]]"
AFTER_PACKAGES = re.compile(rb"^(?=\[metadata\]|\[extras\]|\[\[patch\.)", re.MULTILINE)
NAME = re.compile(rb'^name = "(.*)"', re.MULTILINE)
PIN = re.compile(rb"^ *(?:version|source|resolved|resolution|resolved_reference)\b.*", re.MULTILINE)
UV_REQUIREMENTS = re.compile(rb"^\[package\.metadata.*?(?=^\[\[package\]\]|\Z)", re.MULTILINE | re.DOTALL)

Entries = dict[bytes, bytes]
"""The text about each package, by its name."""


def starting_point(path: str, whole: Hunk, by_git: Sequence[Piece]) -> bytes:
    """`whole` has the file's three versions, and `by_git` is what git has made of them."""
    match posixpath.basename(path):
        case "uv.lock":  # without its record of the requirements, uv cannot take the file as up to date
            return UV_REQUIREMENTS.sub(b"", _packages(whole))
        case "poetry.lock" | "Cargo.lock":
            return _packages(whole)
        case "yarn.lock":
            return b"\n".join(_of_both(whole, _paragraphs).values())
        case "go.sum":
            return b"".join(sorted({*lines_of(whole.landed), *lines_of(whole.work)}, key=_module_order))
        case "package-lock.json" | "npm-shrinkwrap.json":  # npm merges the three versions, as JSON
            return marked([Hunk(whole.landed, whole.base or b"{}\n", whole.work)])
        case "pnpm-lock.yaml":  # pnpm reads markers too, but not the base: of two versions it takes the higher
            return marked(by_git)
    return whole.landed


def _of_both(whole: Hunk, read: Callable[[bytes], Entries]) -> Entries:
    """Where both sides have moved a pin, the landed one stays. So does what one has removed: the other may need it."""
    entries, base = read(whole.landed), read(whole.base)
    for name, entry in read(whole.work).items():
        pinned = PIN.findall(base.get(name, b""))
        if name not in entries or PIN.findall(entries[name]) == pinned != PIN.findall(entry):
            entries[name] = entry
    return entries


def _packages(whole: Hunk) -> bytes:
    head, _, tail = _toml_parts(whole.landed)
    entries = _of_both(whole, lambda text: _toml_parts(text)[1])
    return b"".join([head, *(entries[name] for name in sorted(entries)), tail])


def _toml_parts(text: bytes) -> tuple[bytes, Entries, bytes]:
    body, *tail = AFTER_PACKAGES.split(text, maxsplit=1)
    head, *tables = re.split(rb"(?m)^" + re.escape(PACKAGE), body)
    entries: Entries = {}
    for table in tables:
        name = b"".join(NAME.findall(table)[:1])
        entries[name] = entries.get(name, b"") + PACKAGE + table.rstrip() + b"\n\n"
    return head, entries, b"".join(tail)


def _paragraphs(text: bytes) -> Entries:
    paragraphs = filter(bytes.strip, re.split(rb"(?:\r?\n){2,}", text))
    return {paragraph.splitlines()[0]: paragraph.rstrip() + b"\n" for paragraph in paragraphs}


def _module_order(line: bytes) -> tuple[bytes, list[int], bytes]:
    """Go sorts the file only if it has something to change."""
    module, _, rest = line.partition(b" ")
    version = re.split(rb"[ /+-]", rest)[0]
    return module, [int(number) for number in re.findall(rb"\d{1,100}", version)], rest
