"""The read tool."""

import os

from .refusal import Refusal, existing
from .showing import LONGEST_LINE, ROOM, counted, listed, numbered
from .text_file import TextFile, lines_of

LONGEST_LINE_ALONE = ROOM - 100


def read(path: str, first_line: int = 1, lines: int = 500) -> str:
    path = existing(path)
    if os.path.isdir(path):
        return listed(sorted(entry.name + "/" * entry.is_dir() for entry in os.scandir(path))) or "(empty folder)"
    file = TextFile(path)
    all_lines = lines_of(file.text)
    if not all_lines:
        return "(empty file)"
    if first_line > len(all_lines):
        raise Refusal(f"{path} has only {counted(len(all_lines), 'line')}.")
    start = first_line - 1
    shown = numbered(all_lines, start, start + lines, LONGEST_LINE_ALONE if lines == 1 else LONGEST_LINE)
    if start + len(shown) < len(all_lines):
        shown.append(f"[more from line {first_line + len(shown)}, of {len(all_lines)}]")
    if file.encoding != "utf-8":
        shown.append(f"[not UTF-8: read as {file.encoding}]")
    return "\n".join(shown)
