"""The model writes a calculation as `[[= 26 - 18]]`, and this works it out. Nothing of it is ever run as code."""

import ast
import decimal
import operator
import re
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from typing import Any

CALCULATION = re.compile(r"\[\[=(.{1,8000}?)\]\]", re.DOTALL)
SYNTAX = (ast.UnaryOp, ast.BinOp, ast.Call)
"""All that simpleeval may walk, besides constants."""


def _on_decimals(function: Callable[..., Any]) -> Callable[..., Decimal]:
    """With this, `'a' * 9` is an error and no string."""
    return lambda *operands: function(*map(Decimal, operands))


def _round(number: Decimal, places: Decimal | int = 0) -> Decimal:
    return number.quantize(Decimal(10) ** -places, decimal.ROUND_HALF_UP)


def _count(*things: object) -> Decimal:
    return Decimal(len({str(thing).casefold() for thing in things}))


def _days(first: str, second: str) -> Decimal:
    return Decimal((date.fromisoformat(second) - date.fromisoformat(first)).days)


OPERATORS: dict[type, Callable[..., Decimal]] = {
    ast.Add: _on_decimals(operator.add),
    ast.Sub: _on_decimals(operator.sub),
    ast.Mult: _on_decimals(operator.mul),
    ast.Div: _on_decimals(operator.truediv),
    ast.Mod: _on_decimals(operator.mod),
    ast.Pow: _on_decimals(operator.pow),
    ast.USub: operator.neg,
}
FUNCTIONS: dict[str, Callable[..., Decimal]] = {
    "abs": abs,
    "min": _on_decimals(min),
    "max": _on_decimals(max),
    "round": _round,
    "count": _count,
    "days": _days,
}


def work_out(text: str) -> str:
    """Put its result in the place of each calculation, or raise ValueError.

    >>> work_out("It rose by [[= 0.3 - 0.1]] in [[= days('2026-02-01', '2026-03-01')]] days.")
    'It rose by 0.2 in 28 days.'
    """
    return CALCULATION.sub(lambda found: _result(found[1].strip()), text)


def _result(source: str) -> str:
    try:
        with decimal.localcontext(prec=50, Emax=100, Emin=-100):
            value = Decimal(_evaluate(source))
            if value != value.to_integral_value():
                value = round(value, max(6, 5 - value.adjusted()))
            return f"{value.normalize():f}"
    except (ArithmeticError, AttributeError, RecursionError, SyntaxError, TypeError, ValueError):
        raise ValueError(f"`{source[:200]}` cannot be worked out.") from None


def _evaluate(source: str) -> Decimal | str:
    import simpleeval

    def constant(node: ast.Constant) -> Decimal | str:
        """A number is read from its digits, since a float has already lost some."""
        if isinstance(node.value, str):
            return node.value
        return Decimal(str(ast.get_source_segment(source, node)))

    evaluator = simpleeval.SimpleEval(operators=OPERATORS, functions=FUNCTIONS, names={})
    evaluator.nodes = {syntax: evaluator.nodes[syntax] for syntax in SYNTAX}
    evaluator.nodes[ast.Constant] = constant
    try:
        value: Decimal | str = evaluator.eval(source, ast.parse(source, mode="eval").body)
    except simpleeval.InvalidExpression as error:
        raise ValueError(error) from None
    return value
