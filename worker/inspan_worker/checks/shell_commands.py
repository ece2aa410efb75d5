"""The simple commands in shell text. It reads more than a shell would run, and never fails."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from inspan_worker.checks.expanding import expanded
from inspan_worker.checks.runners import PASSERS

SUBSTITUTION = re.compile(r"[$<]\(([^()]*)\)|`([^`]*)`")
ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
VARIABLE = re.compile(r"\$\{(\w+)(?::?[-=]([^}]*))?\}|\$(\w+)")
UNKNOWN = "$_"
PUNCTUATION = "();<>|&\n"


@dataclass(frozen=True)
class SimpleCommand:
    words: list[str]
    is_output_used: bool
    """Whether another command judges what it prints."""


def simple_commands(text: str) -> Iterator[SimpleCommand]:
    text = re.sub(r"(^|[ \t])#.*", "", text.replace("\\\n", " "), flags=re.MULTILINE)
    inner: list[str] = []
    while found := SUBSTITUTION.search(text):
        inner.append(found[1] or found[2] or "")
        text = text[: found.start()] + UNKNOWN + text[found.end() :]
    variables: dict[str, str] = {}
    yield from _split(_tokens(text), variables)
    for substituted in inner:
        for command in _split(_tokens(substituted), variables):
            yield SimpleCommand(command.words, is_output_used=True)


def _tokens(text: str) -> list[str]:
    lexer = shlex.shlex(text, posix=True, punctuation_chars=PUNCTUATION)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        return list(lexer)
    except ValueError:  # as a lone quote in a heredoc makes it
        return _tokens(re.sub(r"""["'\\]""", "", text))


def _split(tokens: list[str], variables: dict[str, str]) -> Iterator[SimpleCommand]:
    words: list[str] = []
    is_output_used = is_target = False
    for token, following in zip([*tokens, ";"], [*tokens, ";", ""][1:], strict=True):
        if is_target:
            is_target = False
        elif token in (">", ">>", ">&", "&>", "<", "<<", "<<<"):
            is_errors = words[-1:] == ["2"]
            is_output_used |= token in (">", ">>") and not is_errors and not re.search("^/dev/|log$", following)
            is_target = True
        elif token and not token.strip(PUNCTUATION):
            if words:
                yield SimpleCommand(words, is_output_used or (token.strip() == "|" and following not in PASSERS))
            words, is_output_used = [], False
        else:
            words += _expanded(token, variables, is_first=words in ([], ["export"], ["local"], ["readonly"]))


def _expanded(token: str, variables: dict[str, str], *, is_first: bool) -> list[str]:
    word = expanded(token, VARIABLE, lambda found: variables.get(found[1] or found[3]) or found[2] or UNKNOWN)
    if is_first and (assignment := ASSIGNMENT.fullmatch(word)):
        variables[assignment[1]] = assignment[2]
        return []
    return word.split() if VARIABLE.fullmatch(token) else [word]
