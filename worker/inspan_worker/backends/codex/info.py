"""What is known of the codex program."""

from inspan_worker.backends.codex import extras
from inspan_worker.backends.codex.login import find_login, secret_files
from inspan_worker.backends.family import Family

FAMILY = Family(
    "codex",
    find_login,
    secret_files,
    ("Codex has no login.", "Run `codex login`, or set CODEX_API_KEY."),
    read_by_itself=extras.users_instructions,
)
