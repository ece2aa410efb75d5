"""The edit tool. It changes only text that was given exactly, line ends apart."""

import os
import re
from collections.abc import Sequence

from .nearest import nearest_match
from .refusal import Refusal, existing
from .showing import counted, listed, numbered
from .text_file import LINE_END, TextFile, lines_of, usual_line_end

CONTEXT_LINES = 3
RESULT_ROOM = 4000
MOST_PLACES = 20


def edit(path: str, new: str, old: str = "", replace_all: bool = False, overwrite: bool = False) -> str:
    if not old:
        return _write(os.path.expanduser(path), new, overwrite)
    if old == new:
        raise Refusal("`old` and `new` are the same, so nothing would change.")
    file = TextFile(existing(path))
    # `read` shows every line end as \n. A model that writes \r means the line ends that it gives.
    is_literal = "\r" in old
    wanted = re.compile(re.escape(old) if is_literal else LINE_END.pattern.join(map(re.escape, old.split("\n"))))
    matches = list(wanted.finditer(file.text))
    if not matches:
        raise Refusal(f"`old` is not in {path}, so nothing was changed. {nearest_match(file.text, old, new)}")
    if not replace_all:
        _require_one(file, wanted, matches)
    replacement = new if is_literal else _with_line_ends_of(file.text, new)
    text = wanted.sub(lambda _: replacement, file.text)
    file.save(text)
    first = file.text.count("\n", 0, matches[0].start())
    result = numbered(lines_of(text), first - CONTEXT_LINES, first + len(lines_of(new)) + CONTEXT_LINES)
    heading = f"Edited {path}. It now reads:"
    if len(matches) > 1:
        heading = f"Edited {path} in {len(matches):,} places. The first now reads:"
    return f"{heading}\n{listed(result, RESULT_ROOM) or '(empty file)'}"


def _write(path: str, new: str, overwrite: bool) -> str:
    size = counted(len(lines_of(new)), "line")
    if not os.path.exists(path):
        content = new.encode()
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(path, "wb") as created:
            created.write(content)
        return f"Created {path}, with {size}."
    file = TextFile(path)
    had = counted(len(lines_of(file.text)), "line")
    if file.text.strip() and not (overwrite and new.strip()):
        raise Refusal(
            f"{path} exists, with {had}, so nothing was changed. Give the text to replace as `old`. "
            "To replace the whole file, set `overwrite` and give all of its new text."
        )
    file.save(_with_line_ends_of(file.text, new))
    return f"Wrote {path}, with {size} in place of {had}."


def _require_one(file: TextFile, wanted: re.Pattern[str], matches: Sequence[re.Match[str]]) -> None:
    starts = [match.start() for match in matches]
    if len(starts) == 1:
        # From after the \n, or a match that starts with \r\n would be found again.
        skipped = 2 if matches[0][0].startswith("\r\n") else 1
        overlapping = wanted.search(file.text, starts[0] + skipped)
        if not overlapping:
            return
        starts.append(overlapping.start())
    lines = ", ".join(str(file.text.count("\n", 0, start) + 1) for start in starts[:MOST_PLACES])
    more = " and later" if len(starts) > MOST_PLACES else ""
    raise Refusal(
        f"`old` occurs {len(starts):,} times in {file.path}, at lines {lines}{more}, so nothing was changed. "
        "Give more of the text around it, or set `replace_all`."
    )


def _with_line_ends_of(text: str, new: str) -> str:
    return new if "\r" in new else new.replace("\n", usual_line_end(text))
