"""Separates a value from its unit, such as 5 from `\\text{ cm}^2` or from "apples"."""

import re
from typing import NamedTuple

from mathvet.math.numerals import NUMBER_PATTERN

# The first spelling on each line is the canonical one. A plural "s" is removed before the lookup.
_SPELLINGS = """
    m meter metre 米; cm centimeter centimetre 厘米; mm millimeter millimetre 毫米; km kilometer kilometre 千米 公里;
    in inch inche; ft foot feet; yd yard; mi mile; g gram 克; kg kilogram 千克 公斤; mg milligram; oz ounce; lb pound;
    L liter litre 升; ml mL milliliter millilitre 毫升; gal gallon; s sec second 秒; ms millisecond; min minute 分钟;
    h hr hour 小时; day 天; week; month; year yr 年; dollar USD; euro; cent; yuan 元; rad radian; mph; N newton;
    J joule; kJ kilojoule; W watt; kW kilowatt; V volt; K kelvin; Hz hertz; Pa pascal; mol mole; eV
"""
_UNITS = {spelling: line.split()[0] for line in _SPELLINGS.split(";") for spelling in line.split()}
_TEX_UNIT = re.compile(
    r"(?<=[^_^{(=+\-/\s]) *((?:\\mu *)?\\text\{[^{}]*\}(?:\\text\{[^{}]*\}|\^\{?-?\d\}?|\\cdot|[ /])*)$"
)
_PLAIN_UNIT = re.compile(
    rf"(-?{NUMBER_PATTERN}|.*(?:\}}|\\pi))( ?)"
    r"([A-Za-z]{2,}(?:[ /][A-Za-z]+){0,3}(?:\^\{?[23]\}?)?|m/s(?:\^\{?2\}?)?|[\u4e00-\u9fff]{1,4})"
)
# These words change the value that they follow, so they are not a unit.
_MODIFIER = re.compile(
    r"\b(?:(?:hundred|thousand|[mb]illion|trillion|dozen|third|fourth|fifth|tenth|hundredth|quarter of|lakh|crore)s?"
    r"|half|halves|factorial|and|or|not|if|is|plus|minus|times|over|root|to|than|below|at|base|mod|pi"
    r"|[ap]\.?m|B\.?C\.?E?)\b|[\d万亿半或多倍]|[百千]$|以[上下]|^(?:squared|cubed)|^(?-i:[abknrtxyz])$",
    re.IGNORECASE,
)
UNIT_WORD_PATTERN = "|".join(
    sorted((name for name in _UNITS if len(name) > 2 or name in ("cm", "km", "kg")), key=len)[::-1]
)


class Quantity(NamedTuple):
    magnitude: str
    unit: str = ""

    @property
    def has_known_unit(self) -> bool:
        return all(word in _UNITS for word in re.findall(r"[^\W\d]+", self.unit))


def split_unit(value: str) -> Quantity:
    """Return the magnitude and canonical unit of a normalized `value`. Letters that may be variables are no unit."""
    if (suffix := _TEX_UNIT.search(value)) and not re.search(r"\\(?:cdot|div|pm) ?$", value[: suffix.start()]):
        magnitude, unit = value[: suffix.start()], suffix[1]
    elif (plain := _PLAIN_UNIT.fullmatch(value)) and _is_unit_word(plain[3], has_space=bool(plain[2])):
        magnitude, unit = plain[1], plain[3]
    else:
        return Quantity(value)
    unit = re.sub(r"\\text|\\cdot|[{}]", " ", unit).strip()
    return (
        Quantity(value)
        if _MODIFIER.search(re.sub(r"\^ ?-?\d", "", unit))
        else Quantity(magnitude, _normalize_unit(unit))
    )


def _is_unit_word(text: str, has_space: bool) -> bool:
    word = re.split(r"[ /^]", text)[0]
    if not word.isascii() or text.startswith(("m/s", "sq ")) or (word != "mg" and word.removesuffix("s") in _UNITS):
        return True
    # Variables are written in alphabetical order (abc), in capitals (ABC), or have no vowel (mgh).
    is_alphabetical = sorted(word) == list(word) and not word.endswith("s")
    return has_space and len(word) > 2 and bool(re.search("[aeiou]|ys$", word)) and not is_alphabetical


def _normalize_unit(unit: str) -> str:
    unit = re.sub(r"\b(?:square|sq\.?) (\w+)|(\w+) squared", r"\1\2^2", unit)
    unit = re.sub(r"\bcubic (\w+)|(\w+) cubed", r"\1\2^3", unit).replace(" per ", "/")
    return "".join(map(_normalize_word, re.findall(r"[^\W\d]+ ?|[^\s.]", unit))).strip().replace(" ^", "^")


def _normalize_word(text: str) -> str:
    word = text.strip()
    singular = word.lower().removesuffix("s") if len(word) > 2 and (word[1:].islower() or word.isupper()) else word
    return (_UNITS.get(word) or _UNITS.get(singular, singular)) + text[len(word) :]
