"""What a workstream changed."""

import re
from dataclasses import dataclass, field
from typing import Self

from inspan.run import Run
from inspan_core.errors import InspanError

MOST_PATCH_CHARACTERS = 100_000


@dataclass(frozen=True)
class Patch:
    patch: str = ""
    lines: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each file, the lines added and removed."""
    note: str | None = None
    """Why the patch is not whole."""

    @classmethod
    def of(cls, run: Run, workstream: str) -> Self:
        try:
            patch = run.diff(workstream).decode(errors="replace")
        except InspanError as error:
            return cls(note=f"Its diff cannot be read on this machine: {error}")
        lines, shown = {}, ""
        for part in filter(None, re.split(r"^(?=diff --git )", patch, flags=re.MULTILINE)):
            name = re.split(r' "?b/', part.partition("\n")[0])[-1].removesuffix('"')
            hunks = part.partition("\n@@")[2]
            lines[name] = hunks.count("\n+"), hunks.count("\n-")
            head, binary, _ = part.partition("\nGIT binary patch\n")
            shown += head + binary
        is_long = len(shown) > MOST_PATCH_CHARACTERS
        note = f"This is only the start. For all of it: inspan diff {run.id} {workstream}" if is_long else None
        return cls(shown[:MOST_PATCH_CHARACTERS], lines, note)

    @property
    def added(self) -> int:
        return sum(added for added, _ in self.lines.values())

    @property
    def removed(self) -> int:
        return sum(removed for _, removed in self.lines.values())
