"""Turning a call in Claude's style into one that copilot or codex accepts. It imports only the standard library."""

import re
from dataclasses import dataclass, field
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
ALLOWING = {"--allowed-tools", "--allowedTools", "--tools"}
DENYING = {"--disallowed-tools", "--disallowedTools"}
DROPPED = {
    "--dangerously-skip-permissions",
    "--verbose",
    "--no-session-persistence",
    "--include-partial-messages",
}
DROPPED_WITH_VALUE = {"--max-turns", "--setting-sources", "--fallback-model", "--max-budget-usd"}
SWITCHES = {ALL_TOOLS, ALL_PATHS, "--allow-all", "--yolo", "--allow-all-urls", "--continue", "--silent", "-s"}
COPILOT_KINDS = {"Bash": "shell", "Edit": "write", "Write": "write", "MultiEdit": "write", "NotebookEdit": "write"}
CODEX_COMMANDS = {"exec", "e", "review", "resume", "login", "logout", "mcp", "apply", "sandbox", "help"}
LONGEST_ARGUMENT_BYTES = 100_000


class BadCall(Exception):
    """Its text says why the call cannot be translated."""


@dataclass
class AgentCall:
    system: list[str] = field(default_factory=list)
    user: list[str] = field(default_factory=list)
    allowed: list[str] | None = None
    denied: list[str] | None = None
    rest: list[str] = field(default_factory=list)
    is_headless: bool = False

    def allow(self, tools: list[str]) -> None:
        self.allowed = (self.allowed or []) + tools

    def deny(self, tools: list[str]) -> None:
        self.denied = (self.denied or []) + tools

    def other_flags(self) -> set[str]:
        return {word.partition("=")[0] for word in self.rest}

    def prompt(self, stdin: str = "") -> str:
        limits = []
        if self.allowed:
            limits.append(f"Use no tools but these: {', '.join(self.allowed)}.")
        elif self.allowed is not None:
            limits.append("Use no tools.")
        if self.denied:
            limits.append(f"Do not use these tools: {', '.join(self.denied)}.")
        return "\n\n".join(filter(None, [*self.system, *limits, *self.user, stdin]))


@dataclass(frozen=True)
class Translation:
    arguments: list[str]
    stdin: str | None = None
    """The prompt, where it is not among the arguments."""


def parse(arguments: list[str]) -> AgentCall:
    call, words = AgentCall(), list(arguments)
    while words:
        word = words.pop(0)
        if word == "--":
            call.user.append(" ".join(words))
            break
        if _is_flag(word):
            _read_flag(call, word, words)
        else:
            call.user.append(word)
    return call


def _read_flag(call: AgentCall, word: str, words: list[str]) -> None:
    """Add one flag to the call, and take its values from the `words` that follow it."""
    flag, equals, attached = word.partition("=")

    def value() -> str:
        if equals:
            return attached
        return words.pop(0) if words else ""

    def tools() -> list[str]:
        given = [value()]
        if not equals:
            given += _values(words)
        return re.findall(r"[^\s,(]+(?:\([^)]*\))?", " ".join(given))

    if flag in ("-p", "--prompt"):  # to Claude a switch, and to Copilot the flag of the prompt
        call.is_headless = True
        if equals or _value_is_next(words):
            call.user.append(value())
    elif flag == "--print":
        call.is_headless = True
    elif flag in ("--system-prompt", "--append-system-prompt"):
        call.system.append(value())
    elif flag in ("--system-prompt-file", "--append-system-prompt-file"):
        call.system.append(_text_of(flag, value()))
    elif flag in ALLOWING:
        call.allow(tools())
    elif flag in DENYING:
        call.deny(tools())
    elif flag == "--permission-mode":
        if value() == "plan":
            call.deny(["Bash", "Edit", "Write"])
    elif flag in DROPPED_WITH_VALUE:
        value()
    elif flag in ("--output-format", "--mcp-config"):
        call.rest += _in_copilots_words(flag, value())
    elif flag not in DROPPED:
        call.rest.append(word)
        is_complete = equals or flag in SWITCHES or flag.startswith("--no-")
        if is_complete or not _value_is_next(words):
            return
        if flag in DECIDE_TOOLS:
            call.rest += _values(words)
        else:
            call.rest.append(value())


def _text_of(flag: str, name: str) -> str:
    try:
        return Path(name).read_text(errors="replace")
    except OSError as error:
        raise BadCall(f"{flag} names {name!r}, which cannot be read: {error.strerror}") from None


def needs_bridge(family: str, arguments: list[str]) -> bool:
    """Only a headless call does: `--version`, a subcommand and Codex's own `-p PROFILE` pass as they are."""
    if family == "codex" and CODEX_COMMANDS & set(arguments):
        return False
    return family in TRANSLATORS and parse(arguments).is_headless


def for_copilot(call: AgentCall, stdin: str = "") -> Translation:
    arguments = [*_copilot_permissions(call), *call.rest]
    prompt = call.prompt(stdin)
    if len(prompt.encode(errors="replace")) > LONGEST_ARGUMENT_BYTES or prompt.startswith("-"):
        return Translation(arguments, prompt)
    return Translation([*arguments, "-p", prompt])


def for_codex(call: AgentCall, stdin: str = "") -> Translation:
    arguments = ["exec", "--skip-git-repo-check", f"--sandbox={_codex_sandbox(call)}"]
    for index, word in enumerate(call.rest):
        flag, equals, _ = word.partition("=")
        if flag not in ("--model", "--add-dir"):
            continue
        if equals:
            arguments.append(word)
        else:
            arguments += call.rest[index : index + 2]
    return Translation([*arguments, "-"], call.prompt(stdin))


TRANSLATORS = {"copilot": for_copilot, "codex": for_codex}


def _copilot_permissions(call: AgentCall) -> list[str]:
    """Broad permissions are added only where the caller has decided nothing: a restriction never becomes allow-all."""
    permissions = []
    has_tool_list = call.allowed is not None or call.denied is not None
    if not has_tool_list and call.other_flags().isdisjoint(DECIDE_TOOLS):
        permissions.append(ALL_TOOLS)
    if call.other_flags().isdisjoint(DECIDE_PATHS):
        permissions.append(ALL_PATHS)
    denied = call.denied or []
    for name in call.allowed or []:
        tool, bracket, pattern = name.partition("(")
        if tool in COPILOT_KINDS and tool not in denied:
            permissions.append(f"--allow-tool={COPILOT_KINDS[tool]}{bracket}{pattern}")
    return permissions


def _codex_sandbox(call: AgentCall) -> str:
    """Codex cannot be denied single tools, so any restriction leaves it only reading."""
    if call.allowed is not None or call.denied:
        return "read-only"
    if call.other_flags() & (DECIDE_TOOLS - SWITCHES):
        return "read-only"
    return "danger-full-access"


def _in_copilots_words(flag: str, value: str) -> list[str]:
    if flag == "--output-format":
        return [flag, value.removeprefix("stream-")]
    return ["--additional-mcp-config", value if value.lstrip().startswith("{") else f"@{value}"]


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
