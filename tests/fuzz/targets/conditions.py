"""A condition is true, false or an InputError. Its negation is the opposite, and it leaves its context alone."""

import ast
import contextlib
import copy
import warnings

from inspan_core.errors import InputError
from inspan_core.job.recipes import conditions

CONTEXT = {"n": "5", "t": " Hello " * 100, "p": {"a": "Q", "b": [1, 2.5, None]}, "f": False}
SEEDS = [
    "n == 5 and not f or p.a in ['Q', 1] and -1 < len(p.b[1:]) <= 2",
    "t.strip().replace('l', t).startswith('he') if f else max(int(n), float('2')) is not null",
    "','.join(t.split()) in {'a': (1,), 'b': {2}} or str(p['b'][0]) != true",
]
WORDS = [*conditions.FUNCTIONS, *(f".{name}(" for name in conditions.METHODS.split()), " in ", " not ", "lambda", "**"]
WORDS += [
    ".replace('', t)",
    " for n in ",
    "f'{",
    "b'a'",
    "1e999",
    "1j",
    "...",
    "key=",
    "not " * 15,
    "-" * 60,
    ".a" * 30,
]


def check(data):
    warnings.simplefilter("ignore")
    condition, context = data.decode(errors="ignore"), copy.deepcopy(CONTEXT)
    problem = conditions.problem(condition)
    with contextlib.suppress(InputError):
        is_true = conditions.is_true(condition, context)
        assert not problem and context == CONTEXT
        with contextlib.suppress(SyntaxError):
            ast.parse(condition, mode="eval")  # `a) or (b` is no whole to negate
            assert conditions.is_true(f"not ({condition}\n)", context) != is_true
