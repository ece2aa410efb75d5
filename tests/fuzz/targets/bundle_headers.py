"""A header is refused, or names only commits and ends where the pack begins."""

import contextlib
import io
import re

from inspan_core.git import bundles
from inspan_core.git.git import GitError

SEEDS = [
    f"# v3 git bundle\n@object-format=sha1\n-{'a' * 40} \n{'b' * 40} refs/inspan/{'b' * 40}\n\nPACK",
    f"# v3 git bundle\n@object-format=sha256\n-{'a' * 64} a subject\n-{'c' * 64} \n\nPACK\n\n",
]
WORDS = ["\n-", "\n\n", "PACK", "a" * 40]


def check(data):
    bundle = io.BytesIO(data)
    with contextlib.suppress(GitError):
        commits = bundles.read_header(bundle)
        assert all(re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", commit) for commit in commits)
        assert bundle.read() == (b"\n" + data).partition(b"\n\n")[2]
