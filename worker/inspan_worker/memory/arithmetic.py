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
OPERATORS: dict[type, Callable[..., Decimal]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
}
FUNCTIONS: dict[str, Callable[..., Decimal | int]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "round": lambda number, places=0: number.quantize(Decimal(10) ** -places, decimal.ROUND_HALF_UP),
    "count": lambda *things: len({str(thing).casefold() for thing in things}),
    "days": lambda first, second: (date.fromisoformat(second) - date.fromisoformat(first)).days,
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
            value = Decimal(_value(ast.parse(source, mode="eval").body, source))
            if value != value.to_integral_value():
                value = round(value, max(6, 5 - value.adjusted()))
            return f"{value.normalize():f}"
    except (ArithmeticError, AttributeError, RecursionError, SyntaxError, TypeError, ValueError):
        raise ValueError(f"`{source[:200]}` cannot be worked out.") from None


def _value(node: ast.expr, source: str) -> Any:
    match node:
        case ast.Constant(value=str() as text):
            return text
        case ast.Constant(value=int() | float()):
            return Decimal(str(ast.get_source_segment(source, node)))
        case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
            return OPERATORS[type(op)](_value(operand, source))
        case ast.BinOp(left, op, right) if type(op) in OPERATORS:
            return OPERATORS[type(op)](Decimal(_value(left, source)), Decimal(_value(right, source)))
        case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS:
            return Decimal(FUNCTIONS[name](*(_value(argument, source) for argument in arguments)))
    raise ValueError
