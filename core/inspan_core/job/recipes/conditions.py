"""A step's condition. simpleeval walks the expression, so nothing in a recipe or its context runs as Python."""

import ast
import operator
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from inspan_core.errors import InputError
from inspan_core.job.recipes.templates import text_of
from inspan_core.job.size import Oversize, Size

FUNCTIONS = {function.__name__: function for function in (int, float, str, bool, len, min, max)}
CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
METHODS = "strip lstrip rstrip lower upper title startswith endswith split join count find isdigit replace"
MAKING = (ast.Call, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.Subscript)
"""What these make is counted, so that no condition fills a worker's memory."""
UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
"""With the last, Python's parser says that an expression is too deep."""
LEFT_OUT = (ast.JoinedStr, ast.ListComp, ast.DictComp, ast.GeneratorExp, ast.Starred)


def problem(condition: str) -> str | None:
    try:
        _parse(condition)
    except UNREADABLE as error:
        return f"its condition is not an expression ({getattr(error, 'msg', error)})"
    return None


def is_true(condition: str, context: Mapping[str, Any]) -> bool:
    import simpleeval

    size = Size()

    def counted(evaluate: Callable[[ast.AST], Any], node: ast.AST) -> Any:
        value = evaluate(node)
        if not isinstance(node, ast.Subscript) or isinstance(node.slice, ast.Slice):
            size.add(value)
        return value

    def attribute(node: ast.Attribute) -> Any:
        value = evaluator._eval(node.value)
        if node.attr in METHODS.split() and (value is None or isinstance(value, str | int | float)):
            return partial(_call_method, text_of(value), node.attr)
        return value.get(node.attr) if isinstance(value, dict) else None

    evaluator = simpleeval.EvalWithCompoundTypes(
        operators=OPERATORS, functions=dict(FUNCTIONS), names=lambda node: context.get(node.id, CONSTANTS.get(node.id))
    )
    evaluator.nodes[ast.Attribute] = attribute
    for kind in MAKING:
        evaluator.nodes[kind] = partial(counted, evaluator.nodes[kind])
    try:
        value = evaluator.eval(condition, _parse(condition))
    except (simpleeval.InvalidExpression, *UNREADABLE, Oversize, TypeError, LookupError, ArithmeticError) as error:
        raise InputError(f"its condition `{condition}` cannot be evaluated: {error}") from None
    return bool(value)


def _parse(condition: str) -> ast.expr:
    expression = ast.parse(f"({condition}\n)", mode="eval").body
    if any(isinstance(node, LEFT_OUT) for node in ast.walk(expression)):
        raise ValueError("a condition has no f-strings, comprehensions or stars")
    return expression


def _call_method(text: str, name: str, /, *arguments: Any, **options: Any) -> Any:
    """Two of them multiply their arguments, so that their result has to be counted before it is made."""
    if name == "replace" and len(arguments) > 1:
        Size().add_bytes(text.count(arguments[0]) * len(arguments[1]))
    elif name == "join" and arguments:
        Size().add_bytes(len(text) * len(arguments[0]))
    return getattr(text, name)(*arguments, **options)


def _loosely(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    """A shell step's output is text, so `5 == "5"` and `true == "true"` hold."""

    def compared(left: Any, right: Any) -> bool:
        if isinstance(left, str) != isinstance(right, str) and None not in (left, right):
            try:
                left, right = float(text_of(left)), float(text_of(right))
            except ValueError:
                fold = str.lower if isinstance(left, bool) or isinstance(right, bool) else str
                left, right = fold(text_of(left)), fold(text_of(right))
        return compare(left, right)

    return compared


def _is_in(item: Any, container: Any) -> bool:
    if isinstance(container, list | tuple | set):
        if isinstance(item, list | tuple | dict):  # made text once, and not for each member
            return item in list(container) or text_of(item) in container
        return any(_loosely(operator.eq)(item, member) for member in container)
    return item is not None and text_of(item) in text_of(container)


OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Eq: _loosely(operator.eq),
    ast.NotEq: _loosely(operator.ne),
    ast.Lt: _loosely(operator.lt),
    ast.LtE: _loosely(operator.le),
    ast.Gt: _loosely(operator.gt),
    ast.GtE: _loosely(operator.ge),
    ast.In: _is_in,
    ast.NotIn: lambda item, container: not _is_in(item, container),
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.Not: operator.not_,
    ast.USub: operator.neg,
}
