"""Compares two printed Python values, such as `[x + 1, 2/3]`, by parsing them. Nothing is executed."""

import ast
import cmath
import operator
import random
import re
import warnings
from collections.abc import Callable

from mathvet.math.numerals import is_equal_within_rounding, parse_number

MAX_LENGTH = 5000
# A coefficient that was printed as 0.333333 still counts as 1/3.
_ROUNDED_TOLERANCE, _EXACT_TOLERANCE = 1e-4, 1e-11
_OPERATORS: dict[type, Callable[..., complex]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., complex]] = {
    name: getattr(cmath, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tan", "asin", "acos", "atan")
} | {"Fraction": operator.truediv, "Rational": operator.truediv}
_CONSTANTS = {"pi": cmath.pi, "E": cmath.e, "I": 1j}

warnings.filterwarnings("ignore", module="<output>")  # ast.parse warns about unusual syntax.


def is_same_value(claimed: str, actual: str) -> bool | None:
    """Return whether `claimed` and `actual` are equal values, or None if either cannot be parsed."""
    if max(len(claimed), len(actual)) > MAX_LENGTH:
        return None
    try:
        return _is_same_node(_parse_expression(claimed), _parse_expression(actual))
    except SyntaxError, ValueError, TypeError, KeyError, ArithmeticError, RecursionError, MemoryError:
        return None


def _parse_expression(text: str) -> ast.expr:
    if "\\" in text or "#" in text:
        raise ValueError(text)
    with_products = re.sub(r"(?<![\w.])(\d++(?:\.\d++)?)(?![eE][-+]?\d|j\b)(?=[A-Za-z(])", r"\1*", text)
    return ast.parse(with_products.replace("^", "**").strip(), "<output>", "eval").body


def _is_same_node(claimed: ast.expr, actual: ast.expr) -> bool:
    match claimed, actual:
        case (ast.List(left) | ast.Tuple(left), ast.List(right) | ast.Tuple(right)):
            return len(left) == len(right) and all(map(_is_same_node, left, right, strict=True))
        case (ast.Set(left), ast.Set(right)):
            return _is_same_unordered(left, right)
        case (ast.Dict() as first, ast.Dict() as second):
            return _is_same_unordered(_list_dict_entries(first), _list_dict_entries(second))
        case (ast.Call(ast.Name(name), left), ast.Call(ast.Name(other_name), right)) if name not in _FUNCTIONS:
            return name == other_name and _is_same_node(ast.List(left), ast.List(right))
        case (ast.List([element]) | ast.Tuple([element]), other):
            return _is_same_node(element, other)
        case (other, ast.List([element]) | ast.Tuple([element])):
            return _is_same_node(other, element)
        case (ast.Constant(str(name)) | ast.Name(name), ast.Constant(str(other_name)) | ast.Name(other_name)):
            # Case distinguishes variables such as R and r, but not words such as Yes and yes.
            return name == other_name or (len(name) > 1 and name.casefold() == other_name.casefold())
    claimed_text, actual_text = (ast.unparse(node).replace(" ", "") for node in (claimed, actual))
    if claimed_text == actual_text:
        return True
    if parse_number(claimed_text) is not None and parse_number(actual_text) is not None:
        return is_equal_within_rounding(claimed_text, actual_text)
    # Two formulas that agree at a few arbitrary points are the same formula, however their terms are ordered.
    points = [(_evaluate_node(claimed, point), _evaluate_node(actual, point)) for point in range(3)]
    is_rounded = "." in claimed_text + actual_text
    if is_rounded and len(set(points)) == 1 and not any(value.imag for value in points[0]):
        return is_equal_within_rounding(*(repr(value.real) for value in points[0]))
    tolerance = _ROUNDED_TOLERANCE if is_rounded else _EXACT_TOLERANCE
    return all(cmath.isclose(value, other, rel_tol=tolerance) for value, other in points)


def _list_dict_entries(mapping: ast.Dict) -> list[ast.expr]:
    return [ast.Tuple([key, value]) for key, value in zip(mapping.keys, mapping.values, strict=True) if key]


def _is_same_unordered(left: list[ast.expr], right: list[ast.expr]) -> bool:
    unmatched = sorted(right, key=ast.unparse)
    for member in sorted(left, key=ast.unparse):
        counterpart = next((other for other in unmatched if _is_same_node(member, other)), None)
        if counterpart is None:
            return False
        unmatched.remove(counterpart)
    return not unmatched


def _evaluate_node(node: ast.expr, point: int) -> complex:
    """Evaluate `node` at sample `point` in floating point, so that 9**9**9 overflows immediately instead of hanging."""
    match node:
        case ast.Constant(int() | float() | complex() as number):
            return complex(number)
        case ast.Name(name):
            return complex(_CONSTANTS.get(name) or random.Random(f"{name} {point}").uniform(0.5, 2))
        case ast.UnaryOp(sign, operand):
            return _OPERATORS[type(sign)](_evaluate_node(operand, point))
        case ast.BinOp(left, operation, right):
            return _OPERATORS[type(operation)](_evaluate_node(left, point), _evaluate_node(right, point))
        case ast.Call(ast.Name(name), arguments):
            return _FUNCTIONS[name](*(_evaluate_node(argument, point) for argument in arguments))
    raise ValueError(node)
