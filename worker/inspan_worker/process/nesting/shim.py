"""What runs when an agent starts another: it enforces the limits, supplies the login, and bridges the flags.

    python -I -S shim.py FAMILY PROGRAM [ARGUMENT]...

PROGRAM is the real one, found before the shims were put on PATH, so a shim never starts a shim.
"""

import fcntl
import json
import os
import select
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

REFUSED = 75
PIPE_WAIT_S = 1


def main() -> None:
    import bridge  # type: ignore[import-not-found]

    family, program, *arguments = sys.argv[1:]
    env = dict(os.environ)
    if not {"--version", "--help", "-h"}.intersection(arguments[:1]):
        folder = Path(env.get("INSPAN_NESTING") or tempfile.gettempdir())
        env["AMPLIHACK_SESSION_DEPTH"] = str(_depth(env, Path(program).name))
        _take_session(folder, _number(env, "AMPLIHACK_MAX_SESSIONS", 10), Path(program).name)
        if (login := folder / f"{family}.json").exists():
            env = json.loads(login.read_text()) | env
    for name in ("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT"):  # with these, claude takes itself for part of its parent
        env.pop(name, None)
    try:
        call = bridge.parse(arguments) if bridge.needs_bridge(family, arguments) else None
    except bridge.BadCall as error:
        sys.exit(f"inspan did not start {Path(program).name}: {error}.")
    if call:
        # With a prompt given, stdin may be a pipe that stays open and empty for ever.
        has_input = not sys.stdin.isatty() and (not call.user or select.select([0], [], [], PIPE_WAIT_S)[0])
        piped = sys.stdin.buffer.read().decode(errors="replace") if has_input else ""
        translated = bridge.TRANSLATORS[family](call, piped)
        arguments = translated.arguments
        if translated.stdin is not None:
            with tempfile.TemporaryFile() as file:
                file.write(os.fsencode(translated.stdin))
                file.seek(0)
                os.dup2(file.fileno(), 0)
    os.execve(program, [program, *arguments], env)


def _depth(env: dict[str, str], name: str) -> int:
    depth, most = _number(env, "AMPLIHACK_SESSION_DEPTH", 0) + 1, _number(env, "AMPLIHACK_MAX_DEPTH", 3)
    if depth > most:
        _refuse(name, f"it would be {depth} agents deep, and AMPLIHACK_MAX_DEPTH is {most}")
    return depth


def _take_session(folder: Path, most: int, name: str) -> None:
    """A session is a lock that the program inherits, so it ends when the program does, however that happens."""
    for number in range(most):
        descriptor = os.open(folder / f"session-{number}", os.O_CREAT | os.O_WRONLY, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
        else:
            os.set_inheritable(descriptor, True)
            return
    _refuse(name, f"{most} nested agents are running, which is AMPLIHACK_MAX_SESSIONS")


def _number(env: dict[str, str], name: str, default: int) -> int:
    return int(env[name]) if env.get(name, "").isdecimal() else default


def _refuse(name: str, why: str) -> NoReturn:
    print(f"inspan did not start {name}: {why}. Do this work without another agent.", file=sys.stderr)
    sys.exit(REFUSED)


if __name__ == "__main__":
    sys.path.append(os.path.dirname(__file__))
    main()
