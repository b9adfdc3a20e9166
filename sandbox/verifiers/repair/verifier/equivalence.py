"""Whether two final answers are the same math, such as 0.5 and \\frac{1}{2}.

This file is copied into tasks, so it uses the standard library alone. As it decides a reward, it is strict:
all of an answer must be math, lists keep their order and brackets, and a rounded value is not the value.
"""

from __future__ import annotations

import cmath
import re
from fractions import Fraction
from typing import Any

MAX_LENGTH = 1000
MAX_BITS = 100_000
# Irrational values are floats. An answer that needs more precision than this is compared as text.
MAX_DIGITS = 9

_FORMATTING = re.compile(r"\\(?:left|right|displaystyle)\b|\\[,;:! ]|\\?\$|~")
_TOKEN = re.compile(r"\d+\.?\d*(?:e[-+]?\d{1,3}(?!\d))?|\.\d+|\\[a-zA-Z]+|\\[{}]|\S", re.ASCII)
_TOKEN_ALIASES = {"\\cdot": "*", "\\times": "*", "×": "*", "\\div": "/", "−": "-", "π": "\\pi", "√": "\\sqrt"}
_MIXED_NUMBER = re.compile(r"(?<![\w.^}])(\d+)(?: *\\frac\{(\d+)\}\{(\d+)\}| +(\d+)/(\d+))")


def same_math(expected: str, given: str) -> bool:
    if expected == given:
        return True
    if max(len(expected), len(given)) > MAX_LENGTH:
        return False
    try:
        # Expressions with variables are equivalent if they are equal at several unrelated sample points.
        has_long_number = any(
            len(number.replace(".", "").strip("0")) > MAX_DIGITS
            for number in re.findall(r"[\d.]+", f"{expected} {given}")
        )
        return all(
            _are_equal(_Parser(expected, point).parse_answer(), _Parser(given, point).parse_answer(), has_long_number)
            for point in (3, -7, 11, 13, 17, 19)
        )
    except (ValueError, ArithmeticError, TypeError, RecursionError):
        return re.sub(r"\s+", " ", _strip_formatting(expected)) == re.sub(r"\s+", " ", _strip_formatting(given))


def _are_equal(left: Any, right: Any, has_long_number: bool) -> bool:
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(_are_equal(a, b, has_long_number) for a, b in zip(left, right))
    if isinstance(left, complex) or isinstance(right, complex):
        if has_long_number:
            raise ValueError("a rounded value cannot be told from the exact one")
        return cmath.isclose(left, right, rel_tol=1e-13)
    return bool(left == right)


def _add_values(left: Any, right: Any) -> Any:
    if isinstance(left, complex) or isinstance(right, complex):
        smaller, larger = sorted((abs(left), abs(right)))
        if 0 < smaller < larger / 10**MAX_DIGITS:
            raise ValueError("the smaller term is lost in floating point")
    return left + right


def _check_range(result: Any, *operands: Any) -> Any:
    """Return `result`, unless it is a float that underflowed or overflowed."""
    if isinstance(result, complex) and all(operands) and not 1e-300 < abs(result) < 1e300:
        raise OverflowError
    return result


def _strip_formatting(text: str) -> str:
    text = re.sub(
        r"(?<=\d)(?:\\[,;: ]|~)+(?=\d)(?!\d{3}(?!\d))", " ", text
    )  # 1\,000 is one number, but 1\,2 is not 12.
    text = re.sub(r"\\[dt]frac", r"\\frac", _FORMATTING.sub("", text)).strip()
    wrapped = re.fullmatch(r"\\(?:boxed|text)\{(.*)\}|\\\((.*)\\\)", text, re.DOTALL)
    return (wrapped[1] or wrapped[2] or "") if wrapped else text


class _Parser:
    """Evaluates an answer: exactly while it is rational, as a complex number otherwise."""

    def __init__(self, text: str, point: int) -> None:
        text = (
            re.sub(r"(?<![\\a-zA-Z])(sqrt|pi)\b", r"\\\1", _strip_formatting(text))
            .replace("**", "^")
            .replace("{,}", ",")
        )
        if re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text):
            text = text.replace(",", "")
        letters = re.sub(r"\\[a-zA-Z]+", " ", text)
        if re.search(r"[a-zA-Z]{3}|\d +\d+(?![\d/])", letters) or re.fullmatch(r"[a-zA-Z\s]+", text):
            raise ValueError("words, not math")
        if re.search(r"(?<![a-zA-Z])[fg]\(|\\frac *\{d.*\{d|d[a-z]/d[a-z]", text):
            raise ValueError("a function or a derivative, not a product")
        if re.fullmatch(r"\d+(-\d+)+|\d+/\d+/\d+|0\d{3,}|\[[^\[\],]*\]", text):
            raise ValueError("a date, a range, a digit string or a floor")
        text = re.sub(r"\\frac *(\d) *(\d)", r"\\frac{\1}{\2}", text)
        text = _MIXED_NUMBER.sub(lambda m: f"({m[1]}+{m[2] or m[4]}/{m[3] or m[5]})", text)
        self.tokens = [_TOKEN_ALIASES.get(token, token) for token in reversed(_TOKEN.findall(text))]
        self.point = point

    def peek_token(self) -> str:
        return self.tokens[-1] if self.tokens else ""

    def consume_token(self, *allowed: str) -> str:
        if not self.tokens or (allowed and self.peek_token() not in allowed):
            raise ValueError("not math")
        return self.tokens.pop()

    def parse_answer(self) -> list[Any]:
        values = self.parse_sequence()
        if self.tokens:
            raise ValueError("not math")
        return values

    def parse_sequence(self) -> list[Any]:
        values = [self.parse_sum()]
        while self.peek_token() in (",", "=", "\\cup"):
            values += [self.consume_token(), self.parse_sum()]
        return values

    def parse_sum(self) -> Any:
        value = self.parse_product()
        while self.peek_token() in ("+", "-"):
            value = _add_values(value, self.parse_product())
        return value

    def parse_product(self) -> Any:
        value = self.parse_power()
        while True:
            token = self.peek_token()
            if token in ("*", "/"):
                self.consume_token()
            elif not (token.isalpha() or token in ("(", "\\frac", "\\sqrt", "\\pi")):
                return value
            operand = self.parse_power()
            if token == "/" and (self.peek_token().isalpha() or self.peek_token() in ("(", "\\sqrt", "\\pi")):
                raise ValueError("ambiguous division, such as 1/2x")
            value = _check_range(value / operand if token == "/" else value * operand, value, operand)

    def parse_power(self) -> Any:
        if self.peek_token() in ("+", "-"):
            return -self.parse_power() if self.consume_token() == "-" else self.parse_power()
        base = self.parse_atom()
        if self.peek_token() != "^":
            return base
        self.consume_token()
        return _compute_power(base, self.parse_power())

    def parse_atom(self) -> Any:
        token = self.consume_token()
        if token[0] in "0123456789.":
            return Fraction(token)
        if token == "\\frac":
            numerator, denominator = self.parse_atom(), self.parse_atom()
            return _check_range(numerator / denominator, numerator)
        if token == "\\sqrt":
            degree = self.parse_atom() if self.peek_token() == "[" else Fraction(2)
            return _compute_power(self.parse_atom(), 1 / degree)
        if token in ("(", "[", "{", "\\{"):
            values, close = self.parse_sequence(), self.consume_token(")", "]", "}", "\\}")
            is_group = len(values) == 1 and token + close in ("()", "[]", "{}")
            return values[0] if is_group else _Bracketed([token, *values, close])
        constants = {"\\pi": complex(cmath.pi), "e": complex(cmath.e), "i": 1j, "\\infty": complex(cmath.inf)}
        if token in constants:
            return constants[token]
        if token.isalpha():
            # At the positive points after 11, the sign also varies between variables.
            sign = -1 if self.point > 11 and ord(token) >> (13, 17, 19).index(self.point) & 1 else 1
            return sign * Fraction(pow(ord(token), 5 + abs(self.point), 1009) + 401, 97 * self.point)
        raise ValueError("not math")


class _Bracketed(list):
    """A tuple, interval or set. It does not support arithmetic."""

    __add__ = None  # type: ignore[assignment]


def _compute_power(base: Any, exponent: Any) -> Any:
    if isinstance(base, Fraction) and isinstance(exponent, Fraction) and exponent.denominator == 1:
        if abs(exponent) * max(base.numerator.bit_length(), base.denominator.bit_length()) > MAX_BITS:
            raise OverflowError
        return base**exponent.numerator
    if isinstance(base, Fraction) and base < 0 and isinstance(exponent, Fraction) and exponent.denominator % 2:
        return (-1) ** (exponent.numerator % 2) * complex(-base) ** complex(exponent)  # the real root
    result = _check_range(complex(base) ** complex(exponent), base)
    if base != 1 and 0 < abs(exponent) < 10**-MAX_DIGITS:
        raise ValueError("the power is 1 in floating point")
    return result
