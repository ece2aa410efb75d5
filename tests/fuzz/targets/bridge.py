"""A restriction never becomes a permission for everything, and no part of the prompt is lost."""

import contextlib
import os

from inspan_worker.process.nesting import bridge

SEEDS = [
    "-p\fFix it\f--allowedTools\fBash(git *),Edit\f--model\fm\f--append-system-prompt=s",
    "--print\f--permission-mode\fplan\f--output-format\fstream-json\f--mcp-config\f{}\f--\f-a\fb",
    "--deny-tool\fshell\fwrite\f--add-dir=a\f--prompt=b\f--system-prompt-file\fc",
]
FLAGS = bridge.DECIDE_TOOLS | bridge.ALLOWING | bridge.DENYING | bridge.DROPPED | bridge.DROPPED_WITH_VALUE
WORDS = [f"\f{flag}\f" for flag in [*sorted(FLAGS | bridge.SWITCHES), "-p", "--", "--model", "--add-dir", "exec"]]


def check(data):
    if b"/" in data:  # which would read files outside the scratch folder
        return
    arguments = os.fsdecode(data.replace(b"\0", b"")).split("\f")
    with contextlib.suppress(bridge.BadCall):
        bridge.needs_bridge("codex", arguments)
        call = bridge.parse(arguments)
        copilot, codex = bridge.for_copilot(call), bridge.for_codex(call)
        for part in [*call.system, *call.user]:
            assert part in (copilot.stdin or copilot.arguments[-1]) and part in codex.stdin
        if is_restricted(arguments):
            assert copilot.arguments.count(bridge.ALL_TOOLS) <= sum(bridge.ALL_TOOLS in word for word in arguments)
            assert [word for word in codex.arguments if word.startswith("--sandbox=")] == ["--sandbox=read-only"]


def is_restricted(arguments):
    """Whether it starts with a restriction, which nothing after it may undo."""
    return arguments[0] in bridge.ALLOWING or arguments[:2] in (["--permission-mode", "plan"], ["--deny-tool", "shell"])
