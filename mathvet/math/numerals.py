"""Parses and compares numbers in answers and program output."""

import re
from decimal import Decimal
from fractions import Fraction

# Lengths are bounded so that turning a match into a Fraction is always cheap.
NUMBER_PATTERN = (
    r"(?:(?:\d{1,3}(?:,\d{3}){1,20}(?!\d)|\d{1,1000})(?:\.\d{1,1000})?|\.\d{1,1000})"
    r"(?:[eE][-+]?\d{1,3}(?!\d))?(?:/(?!0)\d{1,1000}(?!\.?\d))?"
)
_SIGNED_NUMBER = re.compile(rf"[-+]?{NUMBER_PATTERN}")
_FLOAT_TOLERANCE = Fraction(1, 10**12)
_SOLVER_TOLERANCE = Fraction(1, 10**6)  # A numerical solver prints 26.9999999 for 27.
_MAX_RELATIVE_ROUNDING = Fraction(1, 20)


def parse_number(text: str) -> Fraction | None:
    """Return the exact value of `text` if it is a single integer, decimal or fraction, otherwise None."""
    if not _SIGNED_NUMBER.fullmatch(text):
        return None
    numerator, _, denominator = text.replace(",", "").partition("/")
    return Fraction(numerator) / (int(denominator or 1) or 1)


def get_rounding_error(text: str) -> Fraction:
    """Return the maximum rounding error of the number in `text`: 0.005 for 3.14."""
    if "/" in text:
        return Fraction(0)
    return Fraction(10) ** int(Decimal(text.replace(",", "")).as_tuple().exponent) / 2


def is_equal_within_rounding(claimed: str, actual: str) -> bool:
    claimed_value, actual_value = parse_number(claimed), parse_number(actual)
    if claimed_value is None or actual_value is None:
        return False
    difference, magnitude = abs(claimed_value - actual_value), max(abs(claimed_value), abs(actual_value))
    if not re.search(r"[.eE]", claimed + actual):
        return difference == 0
    if difference <= magnitude * _FLOAT_TOLERANCE or (claimed_value == 0 and difference <= _FLOAT_TOLERANCE):
        return True
    if not re.search(r"[.eE]", claimed) and claimed_value.denominator == 1:
        return difference <= min(magnitude, Fraction(1)) * _SOLVER_TOLERANCE  # 27 for 26.67 is another result.
    if difference > magnitude * _MAX_RELATIVE_ROUNDING:  # So is 0.1 for 0.19.
        return False
    if claimed_value.denominator == 1 and "e" not in claimed.lower():
        return difference <= get_rounding_error(claimed)
    if actual_value.denominator == 1 and "e" not in actual.lower():
        return False
    # Either side may have fewer digits, and may be truncated instead of rounded: 0.66 for 2/3.
    error = max(get_rounding_error(claimed), get_rounding_error(actual))
    less_precise_value = claimed_value if error == get_rounding_error(claimed) else actual_value
    return difference <= error or (difference < 2 * error and abs(less_precise_value) < magnitude)


def get_relative_rounding_error(text: str) -> float:
    """Return the maximum relative error of the number in `text`, or 0 if it is exact, as 3, 3.00 and 1/3 are."""
    value = parse_number(text)
    if not value or not re.search(r"\.\d*[1-9]|\.\d+[eE]", text):
        return 0
    return float(get_rounding_error(text) / abs(value))
