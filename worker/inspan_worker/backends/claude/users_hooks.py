"""The hooks in the user's settings that cannot work in the sandbox.

An interpreter that misses its script exits with 2, which Claude takes for a refusal of every tool, or of stopping.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from string import Template
from typing import Any

from inspan_worker.backends.runtime_settings import Environ, home
from inspan_worker.sandbox.sandbox import Sandbox


def hooks_in(settings: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    for group in _groups(settings):
        yield from (hook for hook in group["hooks"] if isinstance(hook, dict))


def leave_out_hidden(settings: dict[str, Any], sandbox: Sandbox, environ: Environ) -> None:
    for group in _groups(settings):
        group["hooks"] = [
            hook for hook in group["hooks"] if not (isinstance(hook, dict) and hidden_files(hook, sandbox, environ))
        ]


def hidden_files(hook: Mapping[str, Any], sandbox: Sandbox, environ: Environ) -> list[Path]:
    """Return the files and folders that a hook's command names, and that only the sandbox lacks."""
    words = [*_words(str(hook.get("command", ""))), *map(str, hook.get("args") or ())]
    paths = dict.fromkeys(_expanded(word, environ) for word in words)
    return [path for path in paths if path.is_absolute() and os.path.exists(path) and not sandbox.has(path)]


def _groups(settings: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Settings of another form are for Claude to complain of."""
    events = settings.get("hooks")
    for groups in events.values() if isinstance(events, dict) else ():
        for group in groups if isinstance(groups, list) else ():
            if isinstance(group, dict) and isinstance(group.get("hooks"), list):
                yield group


def _words(command: str) -> Iterator[str]:
    """Yield a command's words, also those inside `sh -c '...'`. A file that it writes to need not be there."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        words = command.split()
    for before, word in zip(["", *words], words, strict=False):
        if re.fullmatch(r"-[a-z]*c", before) and word != command:
            yield from _words(word)
        elif not before.endswith(">"):
            yield word.partition("=")[2] if word.startswith("-") else word


def _expanded(word: str, environ: Environ) -> Path:
    word = Template(word).safe_substitute(environ)
    return home(environ) / word[2:] if word.startswith("~/") else Path(word)
