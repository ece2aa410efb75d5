"""The read and edit tools. They are a program, so that they can do only what the guard lets any command do.

python -I -S files.py read|edit < arguments.json
"""

import json
import os
import sys
from itertools import islice


def read(path: str, first_line: int = 1, lines: int = 500) -> str:
    if os.path.isdir(path):
        return "\n".join(sorted(entry.name + "/" * entry.is_dir() for entry in os.scandir(path))) or "(empty)"
    with open(path, encoding="utf-8", errors="replace") as file:
        numbered = islice(enumerate(file, 1), first_line - 1, None)
        text = "".join(f"{number}\t{line}" for number, line in islice(numbered, lines))
        if next(numbered, None):
            text += f"[more from line {first_line + lines}]"
    return text or "(no lines)"


def edit(path: str, new: str, old: str = "") -> str:
    content = new.encode()
    if old:
        with open(path, "rb") as file:
            before = file.read()
        wanted = old.encode()
        if wanted not in before and b"\r\n" in before:  # `read` shows every line end as \n
            wanted, content = (text.replace(b"\n", b"\r\n") for text in (wanted, content))
        if (count := before.count(wanted)) != 1:
            sys.exit(f"`old` occurs {count} times in {path}. Read the file, and give text that occurs once.")
        content = before.replace(wanted, content)
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "wb") as target:
        target.write(content)
    return f"Wrote {path}."


if __name__ == "__main__":
    tool = read if sys.argv[1] == "read" else edit
    try:
        sys.stdout.buffer.write(tool(**json.load(sys.stdin)).encode(errors="replace"))
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")
