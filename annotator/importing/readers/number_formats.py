"""Applies a spreadsheet's number format (ECMA-376 part 1, section 18.8.31) as the en-US locale does."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]'
    r"|(?P<ignored>[_*].|\[(?:black|blue|cyan|green|magenta|red|white|yellow|color ?\d+)\])"
    r"|(?P<general>general|@)|(?P<date>am/pm|上午/下午|\[(?:h+|m+|s+)\]|y+|m+|d+|h+|s+(?:\.0+)?)"
    r"|(?P<fraction>(?:[0#?,]+\\? +)?[0#?]+/(?:[1-9]\d*|[0#?]+))"
    r"|(?P<digits>(?:[0#?][0#?,]*(?:\.[0#?]*)?|\.[0#?]+)(?:e[-+][0#]+|,*))"
    r"|(?P<percent>%)|(?P<separator>;)|(?P<unsupported>[\[beg])|(?P<character>.)",
    re.IGNORECASE | re.DOTALL,
)
_LITERAL_KINDS = ("quoted", "escaped", "currency", "character", "percent")
_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_SECONDS_BY_UNIT = {"h": 3600, "m": 60, "s": 1}


class _Token(NamedTuple):
    kind: str
    text: str


def apply_number_format(number: float, number_format: str, uses_1904_dates: bool) -> str:
    """Return `number` as `number_format` displays it, without alignment spaces.

    Raise ValueError or ArithmeticError if `number` is out of the format's range, or the format has a condition, an
    era or another numeral system.
    """
    sections = _parse_sections(number_format)
    index = 1 if number < 0 and len(sections) > 1 else 2 if number == 0 and len(sections) > 2 else 0
    tokens = sections[index]
    kinds = [token.kind for token in tokens]
    if "unsupported" in kinds or ("date" in kinds and number < 0):
        raise ValueError(number_format)
    if "date" in kinds:
        return _format_date(number, tokens, uses_1904_dates)
    magnitude = Decimal(f"{abs(number):.15g}") * 100 ** kinds.count("percent")
    texts = [token.text for token in tokens]
    indexes = [index for index, kind in enumerate(kinds) if kind not in _LITERAL_KINDS]
    if len(indexes) > 1:  # digit groups with literals between them, as in 000-0000
        if not all(set(texts[index]) <= set("0#?") for index in indexes):
            raise ValueError(number_format)
        digits = _format_decimal(magnitude, "".join(texts[index] for index in indexes))
        for index in reversed(indexes):
            width = len(digits) if index == indexes[0] else len(texts[index])
            digits, texts[index] = digits[:-width], digits[-width:]
    elif indexes:
        format_value = {"digits": _format_digits, "fraction": _format_fraction}.get(kinds[indexes[0]])
        texts[indexes[0]] = format_value(magnitude, texts[indexes[0]]) if format_value else f"{abs(number):.15g}"
    text = "".join(texts).strip()
    # A section for negative numbers may show the sign by colour alone, which text cannot.
    has_sign = len(sections) > 1 and re.search(r"[-−(▲△]", text.partition("E")[0])
    return f"-{text}" if number < 0 and not has_sign else text


@lru_cache(maxsize=256)
def _parse_sections(number_format: str) -> list[list[_Token]]:
    sections: list[list[_Token]] = [[]]
    for match in _TOKEN.finditer(number_format):
        kind = str(match.lastgroup)
        if kind == "separator":
            sections.append([])
        elif kind == "unsupported" and re.match(r"\[[<>=]", number_format[match.start() :]):
            return [[_Token(kind, match[kind])]]  # a condition changes which section applies
        elif kind != "ignored":
            sections[-1].append(_Token(kind, match[kind].lower() if kind == "date" else match[kind]))
    return sections


def _round_half_up(value: Decimal, decimal_count: int = 0) -> Decimal:
    return value.scaleb(decimal_count).to_integral_value(ROUND_HALF_UP).scaleb(-decimal_count)


def _format_digits(magnitude: Decimal, pattern: str) -> str:
    mantissa_pattern, _, exponent_pattern = pattern.upper().partition("E")
    if not exponent_pattern:
        unscaled_pattern = pattern.rstrip(",")  # each trailing comma divides by 1,000
        return _format_decimal(magnitude.scaleb(3 * (len(unscaled_pattern) - len(pattern))), unscaled_pattern)
    integer_pattern, _, decimal_pattern = mantissa_pattern.partition(".")
    step = len(integer_pattern) or 1
    exponent = magnitude.adjusted() // step * step if magnitude else 0
    if _round_half_up(magnitude.scaleb(-exponent), len(decimal_pattern)) >= 10**step:
        exponent += step
    sign = "-" if exponent < 0 else exponent_pattern[0].strip("-")
    mantissa = _format_decimal(magnitude.scaleb(-exponent), mantissa_pattern)
    return f"{mantissa}E{sign}{abs(exponent):0{exponent_pattern.count('0')}}"


def _format_decimal(magnitude: Decimal, pattern: str) -> str:
    integer_pattern, _, decimal_pattern = pattern.partition(".")
    rounded = _round_half_up(magnitude, len(decimal_pattern))
    integer, _, decimals = f"{rounded:.{len(decimal_pattern)}f}".partition(".")
    integer = integer.lstrip("0").zfill(integer_pattern.count("0"))
    if "," in integer_pattern:
        integer = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", integer)
    decimals = decimals.rstrip("0").ljust(decimal_pattern.count("0"), "0")
    return f"{integer}.{decimals}" if decimals else integer


def _format_fraction(magnitude: Decimal, pattern: str) -> str:
    denominator_pattern = pattern.partition("/")[2]
    if denominator_pattern[0] in "0#?":
        fraction = Fraction(magnitude).limit_denominator(10 ** len(denominator_pattern) - 1)
        numerator, denominator = fraction.as_integer_ratio()
    else:
        denominator = int(denominator_pattern)
        numerator = int(_round_half_up(magnitude * denominator))
    if " " not in pattern:
        return f"{numerator}/{denominator}"
    whole, numerator = divmod(numerator, denominator)
    return f"{whole or ''} {numerator}/{denominator}".lstrip() if numerator else str(whole)


def _format_date(serial: float, tokens: Sequence[_Token], uses_1904_dates: bool) -> str:
    codes = [token.text for token in tokens if token.kind == "date"]
    decimal_count = max(len(code.partition(".")[2]) for code in codes)
    seconds = _round_half_up(Decimal(serial) * 86400, decimal_count)
    # The 1900 system counts a 29 February 1900.
    epoch = datetime(1904, 1, 1) if uses_1904_dates else datetime(1899, 12, 31 if serial < 60 else 30)
    moment = epoch + timedelta(seconds=int(seconds))
    hour = (moment.hour % 12 or 12) if {"am/pm", "上午/下午"} & set(codes) else moment.hour
    units = ["", *(code.lstrip("[")[0] for code in codes), ""]
    fields = []
    for previous_unit, unit, next_unit, code in zip(units, units[1:], units[2:], codes, strict=False):
        letters = code.strip("[]").partition(".")[0]
        width = len(letters)
        if "/" in code:
            field = code.upper().split("/")[moment.hour >= 12]
        elif code.startswith("["):
            field = f"{int(seconds) // _SECONDS_BY_UNIT[unit]:0{width}}"
        elif unit == "y":
            field = str(moment.year)[0 if width > 2 else 2 :]
        elif unit in "md" and width > 2:
            name = _MONTHS.split()[moment.month - 1] if unit == "m" else _WEEKDAYS.split()[moment.weekday()]
            field = name[:3] if width == 3 else name
        else:
            is_minute = previous_unit == "h" or next_unit == "s"
            values = {"d": moment.day, "h": hour, "m": moment.minute if is_minute else moment.month, "s": moment.second}
            field = f"{values[unit]:0{min(width, 2)}}"
        fields.append(field + (f"{seconds % 1:.{decimal_count}f}"[1:] if "." in code else ""))
    remaining_fields = iter(fields)
    if any(token.kind not in (*_LITERAL_KINDS, "date") for token in tokens):
        raise ValueError(tokens)
    return "".join(next(remaining_fields) if token.kind == "date" else token.text for token in tokens).strip()
