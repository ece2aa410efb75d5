"""The errors that users can act on. Anything else that is raised is a bug."""

import difflib
from collections.abc import Iterable, Sequence

MOST_CHOICES = 12


class InspanError(Exception):
    """The root of inspan's errors. The message says what happened, where, and what to do next."""

    exit_status = 1


class InputError(InspanError):
    """A job, an argument or a setting is wrong."""

    exit_status = 2


class UnfitError(InspanError):
    """The fleet is unreachable, or a machine lacks a package, a binary or a login."""

    exit_status = 3

    def __init__(self, problem: str, fix: str | None = None) -> None:
        super().__init__(f"{problem} {fix}" if fix else problem)
        self.problem = problem
        self.fix = fix


def near_miss(word: str, choices: Iterable[str], *, likeness: float = 0.6) -> str | None:
    """Return the choice that a wrong word most likely stands for."""
    close = difflib.get_close_matches(word.lower(), choices, n=1, cutoff=likeness)
    return close[0] if close else None


def suggest(word: str, choices: Iterable[str], *, most: int = MOST_CHOICES) -> str:
    """Return a sentence that leads from a wrong word to a right one.

    >>> suggest("clade", ["claude", "mini"])
    "Did you mean 'claude'?"
    """
    choices = list(choices)
    if meant := near_miss(word, choices):
        return f"Did you mean {meant!r}?"
    return choose_from(choices, most=most)


def choose_from(choices: Sequence[str], *, most: int = MOST_CHOICES) -> str:
    return f"Choose from: {', '.join(choices[:most])}{', ...' if len(choices) > most else ''}."
