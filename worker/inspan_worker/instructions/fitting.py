"""Which instruction files a prompt has room for. A file that loses its text here is named, for the agent to read."""

from collections.abc import Sequence
from dataclasses import replace

from inspan_worker.instructions.instruction_file import EVERYWHERE, InstructionFile

MOST_BYTES = 100_000
"""With the names and a task, this stays below the 128 KB that a program can be given in one argument."""
MOST_SCOPED_BYTES = 30_000
"""Every model call pays for these, though most do not apply to the task."""
HEADING_BYTES = 100


def fit(files: Sequence[InstructionFile]) -> list[InstructionFile]:
    """Return the files in their order: each whole, cut short, or without its text."""
    general = [file for file in files if file.scope == EVERYWHERE]
    scoped = [file for file in files if file.scope != EVERYWHERE]
    given: set[str] = set()
    room = _take_whole(general, MOST_BYTES, given)
    cut = next((file for file in general if file.text and file.text not in given), None)
    if not cut:
        _take_whole(scoped, min(room, MOST_SCOPED_BYTES), given)

    fitted = []
    for file in files:
        if file.text in given:
            fitted.append(file)
        elif file is cut and file.text and room > _heading_bytes(file):
            start = file.text.encode()[: room - _heading_bytes(file)].decode(errors="ignore")
            fitted.append(replace(file, text=start, goes_on=True))
        else:
            fitted.append(replace(file, text=None))
    return fitted


def _take_whole(files: Sequence[InstructionFile], room: int, given: set[str]) -> int:
    """Add the texts that fit to `given`, and return the room that is left. No long import crowds out a rule."""
    for file in sorted(files, key=lambda file: file.depth):
        needed = file.size + _heading_bytes(file)
        if file.text and file.text not in given and needed <= room:
            given.add(file.text)
            room -= needed
    return room


def _heading_bytes(file: InstructionFile) -> int:
    return HEADING_BYTES + len(f"{file.path}{file.scope}".encode(errors="replace"))
