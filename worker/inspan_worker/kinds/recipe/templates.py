"""Filling `{{name}}` into shell steps, where a value is only ever the content of a variable."""

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from inspan_core.job.recipes.templates import NAME, TEMPLATE, look_up, text_of

TOKEN = re.compile(
    NAME + r"""|<<<|<<(?P<dash>-?)[ \t]*(?P<delimiter>'[^'\n]+'|"[^"\n]+"|\\?[\w.-]+)|\$\(|\$'|\\[^{]|.""",
    re.DOTALL | re.ASCII,
)
MOST_EXPORTED_BYTES = 100_000  # the system's limit for one variable, and a small part of its limit for all
COMPARISON = r"\s+-(eq|ne|lt|le|gt|ge)\s+"
CLOSERS = {"'": "'", "$'": "'", '"': '"', "`": "`", "$(": ")", "(": ")", "#": "\n"}


def script(command: str, context: Mapping[str, Any]) -> str:
    """Return a bash script that sets a RECIPE_VAR_ for each value, and then runs the command."""
    lines, room = [], MOST_EXPORTED_BYTES * 5
    for name in dict.fromkeys([*TEMPLATE.findall(command), *context]):
        value = text_of(look_up(name, context)).replace("\0", "")
        assignment, size = f"{_variable(name)}={shlex.quote(value)}", len(value.encode(errors="replace"))
        if size < min(MOST_EXPORTED_BYTES, room):
            room -= size
            assignment = f"export {assignment}"
        lines.append(assignment)
    return "\n".join([*lines, "".join(_rewritten(command)), ""])


def _variable(name: str) -> str:
    return "RECIPE_VAR_" + re.sub(r"\W", "_", name.replace(".", "__"), flags=re.ASCII)


def _rewritten(command: str) -> Iterator[str]:
    """Follow the shell's quoting just far enough to expand each template as one word.

    Misjudging a quote here can garble a value but cannot run it, because no value enters this text.
    """
    opened: list[str] = []
    heredocs: list[tuple[str, str]] = []
    position = 0
    while token := TOKEN.match(command, position):
        text, position, inside = token[0], token.end(), opened[-1] if opened else ""
        is_code = inside in ("", "$(", "(", "`")
        if token[1]:
            text = _reference(command, token, inside)
        elif inside in ("'", "#") and text[0] == "\\":
            text, position = "\\", token.start() + 1
        elif not is_code and (token["delimiter"] or (text == "$'" and inside != "#")):
            text, position = text[0], token.start() + 1
        elif token["delimiter"] and opened[-2:] != ["$(", "("]:  # in arithmetic, that is a shift
            heredocs.append((token["dash"], token["delimiter"]))
            text = f"<<{token['dash']}INSPAN_HEREDOC_{len(heredocs)}"
        elif inside and text == CLOSERS[inside]:
            opened.pop()
        elif text in CLOSERS and (is_code or (inside == '"' and text in ("$(", "`"))):
            starts_word = not token.start() or command[token.start() - 1] in " \t\n;&|("
            if text != "#" or starts_word:
                opened.append(text)
        yield text
        if text == "\n" and (is_code or inside == "#"):
            for number, heredoc in enumerate(heredocs, 1):
                body, position = _body(command, position, heredoc)
                yield _expanding(body, heredoc[1], number)
            heredocs = []


def _reference(command: str, template: re.Match[str], inside: str) -> str:
    """Return the shell's words for a template's variable. `inside` is the quote that is open there, if any."""
    variable = f"${{{_variable(template[1])}}}"
    if _is_arithmetic(command, template):  # where bash would evaluate the value, and run what it holds
        return f'$(printf %d "{variable}")'
    if inside in ("'", "$'"):
        return f"""'"{variable}"{inside}"""
    return variable if inside == '"' else f'"{variable}"'


def _is_arithmetic(command: str, token: re.Match[str]) -> bool:
    before = command[command.rfind("\n", 0, token.start()) + 1 : token.start()]
    if before.rfind("((") > before.rfind("))"):
        return True
    if before.rfind("[[") <= before.rfind("]]"):
        return False
    return bool(re.search(f'{COMPARISON}"?$', before) or re.compile(f'"?{COMPARISON}').match(command, token.end()))


def _body(command: str, start: int, heredoc: tuple[str, str]) -> tuple[str, int]:
    """Return the text of a heredoc, and where the command goes on after its last line."""
    dash, delimiter = heredoc
    last = re.compile("^" + "\t*" * len(dash) + re.escape(delimiter.strip("'\"\\")) + r"(\n|\Z)", re.MULTILINE)
    found = last.search(command, start)
    return (command[start : found.start()], found.end()) if found else (command[start:], len(command))


def _expanding(body: str, delimiter: str, number: int) -> str:
    """Make a heredoc one that expands variables. If it was quoted, all else in it is escaped."""
    if delimiter[0] in "'\"\\":
        body = re.sub(r"[\\$`]", r"\\\g<0>", body)
    return TEMPLATE.sub(lambda found: f"${{{_variable(found[1])}}}", body) + f"INSPAN_HEREDOC_{number}\n"
