"""Turning a call in Claude's style into one that copilot or codex accepts. It imports only the standard library."""

import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

ALL_TOOLS, ALL_PATHS = "--allow-all-tools", "--allow-all-paths"
DECIDE_TOOLS = {
    ALL_TOOLS,
    "--allow-tool",
    "--deny-tool",
    "--available-tools",
    "--excluded-tools",
    "--allow-all",
    "--yolo",
}
DECIDE_PATHS = {ALL_PATHS, "--allow-path", "--deny-path", "--allow-all", "--yolo"}
LISTS = {"--allowed-tools": "allowed", "--allowedTools": "allowed", "--tools": "allowed"}
LISTS |= {"--disallowed-tools": "denied", "--disallowedTools": "denied"}
DROPPED = {
    "--dangerously-skip-permissions",
    "--verbose",
    "--no-session-persistence",
    "--include-partial-messages",
    "--print",
}
DROPPED_WITH_VALUE = {"--max-turns", "--setting-sources", "--fallback-model", "--max-budget-usd"}
SWITCHES = {ALL_TOOLS, ALL_PATHS, "--allow-all", "--yolo", "--allow-all-urls", "--continue", "--silent", "-s"}
COPILOT_KINDS = {"Bash": "shell", "Edit": "write", "Write": "write", "MultiEdit": "write", "NotebookEdit": "write"}
CODEX_COMMANDS = {"exec", "e", "review", "resume", "login", "logout", "mcp", "apply", "sandbox", "help"}
LONGEST_ARGUMENT_BYTES = 100_000


@dataclass
class Call:
    system: list[str] = field(default_factory=list)
    user: list[str] = field(default_factory=list)
    allowed: list[str] | None = None
    denied: list[str] | None = None
    rest: list[str] = field(default_factory=list)
    is_headless: bool = False

    def prompt(self, stdin: str = "") -> str:
        only = f"Use no tools but these: {', '.join(self.allowed)}." if self.allowed else "Use no tools."
        limits = [only] * (self.allowed is not None)
        limits += [f"Do not use these tools: {', '.join(self.denied)}."] if self.denied else []
        return "\n\n".join(filter(None, [*self.system, *limits, *self.user, stdin]))


@dataclass(frozen=True)
class Launch:
    arguments: list[str]
    stdin: str | None = None
    """The prompt, where it is not among the arguments."""


def parse(arguments: list[str]) -> Call:
    call, words = Call(), list(arguments)
    while words:
        word = words.pop(0)
        flag, equals, attached = word.partition("=") if word.startswith("--") else (word, "", "")
        call.is_headless |= flag in ("-p", "--prompt", "--print")
        value = partial(_value, words, attached if equals else None)
        if word == "--":
            call.user += [" ".join(words)]
            break
        if flag in ("-p", "--prompt"):  # to Claude a switch, and to Copilot the flag of the prompt
            call.user += [value()] if equals or _value_is_next(words) else []
        elif found := re.fullmatch("--(?:append-)?system-prompt(-file)?", flag):
            call.system.append(Path(value()).read_text() if found[1] else value())
        elif flag in LISTS:
            given = [value(), *([] if equals else _values(words))]
            names = re.findall(r"[^\s,(]+(?:\([^)]*\))?", " ".join(given))
            setattr(call, LISTS[flag], (getattr(call, LISTS[flag]) or []) + names)
        elif flag == "--permission-mode":
            if value() == "plan":
                call.denied = [*(call.denied or []), "Bash", "Edit", "Write"]
        elif flag in DROPPED_WITH_VALUE:
            value()
        elif flag in ("--output-format", "--mcp-config"):
            call.rest += _in_copilots_words(flag, value())
        elif not _is_flag(word):
            call.user.append(word)
        elif flag not in DROPPED:
            call.rest.append(word)
            if not (equals or flag in SWITCHES or flag.startswith("--no-")) and _value_is_next(words):
                call.rest += _values(words) if flag in DECIDE_TOOLS else [words.pop(0)]
    return call


def needs_bridge(family: str, arguments: list[str]) -> bool:
    """Only a headless call does: `--version`, a subcommand and Codex's own `-p PROFILE` pass as they are."""
    if family == "codex" and CODEX_COMMANDS & set(arguments):
        return False
    return family in ("copilot", "codex") and parse(arguments).is_headless


def for_copilot(call: Call, stdin: str = "") -> Launch:
    """Broad permissions are added only where the caller has decided nothing: a restriction never becomes allow-all."""
    flags = {word.partition("=")[0] for word in call.rest}
    is_restricted = call.allowed is not None or call.denied is not None
    added = [ALL_TOOLS] * (not (is_restricted or flags & DECIDE_TOOLS)) + [ALL_PATHS] * (not flags & DECIDE_PATHS)
    for name in call.allowed or []:
        tool, bracket, pattern = name.partition("(")
        if tool in COPILOT_KINDS and not (call.denied and tool in call.denied):
            added.append(f"--allow-tool={COPILOT_KINDS[tool]}{bracket}{pattern}")
    prompt = call.prompt(stdin)
    if len(prompt.encode(errors="replace")) > LONGEST_ARGUMENT_BYTES or prompt.startswith("-"):
        return Launch([*added, *call.rest], prompt)
    return Launch([*added, *call.rest, "-p", prompt])


def for_codex(call: Call, stdin: str = "") -> Launch:
    kept: list[str] = []
    for index, word in enumerate(call.rest):
        if word.partition("=")[0] in ("--model", "--add-dir"):
            kept += call.rest[index : index + (1 if "=" in word else 2)]
    flags = {word.partition("=")[0] for word in call.rest}
    is_restricted = call.allowed is not None or call.denied or flags & (DECIDE_TOOLS - SWITCHES)
    sandbox = "read-only" if is_restricted else "danger-full-access"
    return Launch(["exec", "--skip-git-repo-check", f"--sandbox={sandbox}", *kept, "-"], call.prompt(stdin))


def _in_copilots_words(flag: str, value: str) -> list[str]:
    if flag == "--output-format":
        return [flag, value.removeprefix("stream-")]
    return ["--additional-mcp-config", value if value.lstrip().startswith("{") else f"@{value}"]


def _value(words: list[str], attached: str | None) -> str:
    if attached is not None:
        return attached
    return words.pop(0) if words else ""


def _values(words: list[str]) -> list[str]:
    """Take the words up to the next flag."""
    taken = []
    while _value_is_next(words):
        taken.append(words.pop(0))
    return taken


def _value_is_next(words: list[str]) -> bool:
    return bool(words) and not _is_flag(words[0])


def _is_flag(word: str) -> bool:
    """A prompt may start with a dash too, but has spaces."""
    return bool(re.fullmatch(r"-\w|--[\w-]*(=.*)?", word, re.DOTALL))
