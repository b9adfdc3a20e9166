"""Derives wrong answers and equivalent spellings from a reference. Each is certain, or it is not generated."""

import re
from decimal import Decimal
from fractions import Fraction

_DIGITS = r"\d{1,15}"
_DECIMAL = re.compile(rf"-?{_DIGITS}(?:\.{_DIGITS})?", re.ASCII)
_FRACTION = re.compile(rf"(-?)\\[dt]?frac\{{({_DIGITS})\}}\{{({_DIGITS})\}}|(-?)({_DIGITS})/({_DIGITS})", re.ASCII)
_SCIENTIFIC = re.compile(rf"({_DECIMAL.pattern})e\+?(-?\d{{1,3}})", re.ASCII)
_CHOICE = re.compile(r"(\(?)([A-E])(\)?)")


def list_wrong_answers(reference: str) -> list[str]:
    """Return an unrelated number, and near misses if `reference` is a number or a choice."""
    text = reference.strip()
    answers = ["-314159" if "9876" in re.sub(r"\D", "", text) else "987654"]
    if (value := _parse_number(text)) is not None:
        neighbour = re.sub(r"\d+", lambda digits: str(int(digits[0]) + 1), text, count=1)
        answers += [neighbour, re.sub(r"\d+", r"1\g<0>", text, count=1)]
        if value:
            answers.append(text[1:] if value < 0 else f"-{text}")
    elif choice := _CHOICE.fullmatch(text):
        answers += [f"{choice[1]}{letter}{choice[3]}" for letter in "ABCDE" if letter != choice[2]]
    return list(dict.fromkeys(answers))


def list_equivalent_answers(reference: str) -> list[str]:
    text, answers = reference.strip(), []
    value = _parse_number(text)
    if scientific := _SCIENTIFIC.fullmatch(text):
        answers.append(f"{scientific[1]}\\times10^{{{int(scientific[2])}}}")
    elif value is None:
        answers.append(text.replace("\\dfrac", "\\frac") if "\\dfrac" in text else text.replace("\\frac", "\\dfrac"))
        if re.fullmatch(r"[(\[].*[)\]]", text):
            answers.append(text.replace(", ", ","))
    elif value.denominator == 1:
        answers += [str(value), f"{value}.0"]
    else:
        answers += [str(value), f"{'-' * (value < 0)}\\frac{{{abs(value.numerator)}}}{{{value.denominator}}}"]
        if 10**6 % value.denominator == 0:
            answers.append(f"{Decimal(value.numerator) / value.denominator:f}")
    return [answer for answer in answers if answer != text]


def _parse_number(text: str) -> Fraction | None:
    if _DECIMAL.fullmatch(text):
        return Fraction(text)
    if fraction := _FRACTION.fullmatch(text):
        sign, numerator, denominator = (group for group in fraction.groups() if group is not None)
        return Fraction(int(sign + numerator), int(denominator)) if int(denominator) else None
    return None
