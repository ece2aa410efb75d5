"""What the user's own agent CLI would use, and the fleet's agents do not."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path


def left_out_notices(
    checkouts: Collection[Path], backends: Collection[str], environ: Mapping[str, str], *, is_local: bool
) -> Iterator[str]:
    yield from ()
