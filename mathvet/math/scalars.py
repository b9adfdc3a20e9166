"""Compares two single values: numbers, percentages, angles, quantities, clock times, ratios, words and formulas."""

import re
from fractions import Fraction

from mathvet.math import math_process
from mathvet.math.match import Match, require_all, require_consensus
from mathvet.math.numerals import get_relative_rounding_error, get_rounding_error, parse_number
from mathvet.math.structures import split_outside_brackets
from mathvet.math.units import split_unit

# A decimal with this many significant digits counts as the fraction or irrational number that it rounds.
SUFFICIENT_DIGIT_COUNT = 6

_CLOCK_TIME = re.compile(
    r"(?P<hour>[01]?\d|2[0-4])(?=:| ?(?:\\text\{ ?)?[ap]\.?m)(?::(?P<minute>[0-5]\d(?::[0-5]\d)?))?"
    r" ?(?:(?:\\text\{ ?)?(?P<meridiem>[ap])\.?m\.?\}?)?",
    re.IGNORECASE,
)
_NUMBER_WITH_BASE = re.compile(r"(\d[0-9A-F]*|[A-F][0-9A-F]+)_\{?\(?(\d+)\)?\}?")
_WORDS = re.compile(r"[^\W\d_]+(?:[ '-][^\W\d_]{2,})*(?<!\b.-..)")
# Dates, ranges and digit strings, which are not the number that they evaluate to.
_CODE = re.compile(r"\d+(?:-\d+)+|\d+/\d+/\d+|0\d{3,}")
_SYNONYMS = {"true": "yes", "false": "no"}
# 5m is a length or a product.
_UNIT_OR_VARIABLE = re.compile(r"(?<=\d)(?<!\^\d) ?(?:mg|[mgshlLNJWVK])(?:\^\{?[23]\}?)?$")
# 1/2x is x/2 or 1/(2x).
_AMBIGUOUS_DIVISION = re.compile(r"(/ ?(?:\d++(?:\.\d++)?+|[A-Za-z]))(?= ?(?:[A-Za-z(]|\\(?!cdot|div|r[fc])[a-z]))")


def compare_scalars(given: str, reference: str) -> Match:
    if given == reference:
        return Match.SAME
    given_quantity, reference_quantity = split_unit(given), split_unit(reference)
    match = _compare_magnitudes(given_quantity.magnitude, reference_quantity.magnitude)
    if given_quantity.unit and reference_quantity.unit and given_quantity.unit != reference_quantity.unit:
        # 5 cm is not 5 m, but 1.5 hours may be 90 minutes.
        are_known = given_quantity.has_known_unit and reference_quantity.has_known_unit
        is_prefix = any(
            a.startswith(f"{b}/") for a, b in _list_both_orders(given_quantity.unit, reference_quantity.unit)
        )
        return Match.DIFFERENT if match == Match.SAME and are_known and not is_prefix else Match.CANNOT_TELL
    for one, other in _list_both_orders(given, reference):
        if (quantity := split_unit(one)).unit and other in (f"{quantity.magnitude}°", f"{quantity.magnitude}\\%"):
            return Match.CANNOT_TELL  # In 30° and 30 rad, neither side omits its unit.
    if match == Match.DIFFERENT:
        for one, other in _list_both_orders(given_quantity.magnitude, reference_quantity.magnitude):
            number = _UNIT_OR_VARIABLE.sub("", one)
            is_ambiguous = number != one and not _UNIT_OR_VARIABLE.search(other)
            if is_ambiguous and _compare_magnitudes(number, other) != Match.DIFFERENT:
                return Match.CANNOT_TELL
    return match


def _list_both_orders(first: str, second: str) -> list[tuple[str, str]]:
    return [(first, second), (second, first)]


def _compare_magnitudes(given: str, reference: str) -> Match:
    if given == reference:
        return Match.SAME
    texts = (given, reference)
    if any(text.endswith("\\%") for text in texts):
        return _compare_percentages(given, reference)
    if any("°" in text for text in texts) and not re.search(r"\\(?:sin|cos|tan|cot|sec|csc)", given + reference):
        return _compare_angles(given, reference)
    if any(_CLOCK_TIME.fullmatch(text) or ":" in text for text in texts):
        return _compare_times_or_ratios(given, reference)
    given_digits, reference_digits = map(_NUMBER_WITH_BASE.fullmatch, texts)
    if given_digits or reference_digits:
        if not given_digits or not reference_digits:
            return Match.CANNOT_TELL
        has_same_digits, has_same_base = (given_digits[index] == reference_digits[index] for index in (1, 2))
        if has_same_digits and has_same_base:
            return Match.SAME
        return Match.DIFFERENT if has_same_digits or has_same_base else Match.CANNOT_TELL
    if any(map(_CODE.fullmatch, texts)):
        is_different = _compare_formulas(given, reference) == Match.DIFFERENT
        return Match.DIFFERENT if is_different else Match.CANNOT_TELL
    if all(map(_WORDS.fullmatch, texts)):
        return _compare_words(given, reference)
    if None not in map(parse_number, texts):
        return _compare_numbers(given, reference)
    match = _compare_formulas(given, reference)
    # A word or a choice such as C may denote the value that it is compared with.
    has_word = any(_is_word(one, other) for one, other in _list_both_orders(given, reference))
    return Match.CANNOT_TELL if has_word and match == Match.DIFFERENT else match


def _is_word(text: str, other: str) -> bool:
    """Return whether `text` is a word, and not a constant or one or two variables that `other` also uses."""
    shares_variable = len(text) < 3 and set(text) & set(re.sub(r"\\[a-z]+", "", other))
    return bool(_WORDS.fullmatch(text)) and text not in ("e", "i") and not shares_variable


def _compare_percentages(given: str, reference: str) -> Match:
    """35% is the same as 0.35, and as 35, which omits the unit."""
    if given.endswith("\\%") and reference.endswith("\\%"):
        return _compare_magnitudes(given[:-2], reference[:-2])
    percentage, other = (given[:-2], reference) if given.endswith("\\%") else (reference[:-2], given)
    fraction = f"{percentage}e-2" if re.fullmatch(r"-?[\d.]+", percentage) else f"({percentage})/100"
    without_unit = _compare_magnitudes(percentage, other)
    if without_unit == Match.SAME and 0 < abs(parse_number(other) or Fraction(0)) < 1:
        return Match.CANNOT_TELL  # 0.5 is 0.5% without its unit, or 50%.
    return _select_closest_match(without_unit, _compare_magnitudes(fraction, other))


def _compare_angles(given: str, reference: str) -> Match:
    """30° is the same as π/6, and as 30, which omits the unit."""
    if any(re.search(r"° ?[\d\\A-Z]", text) for text in (given, reference)):  # 30°15', 20°C
        given_number, _, given_scale = given.partition("°")
        reference_number, _, reference_scale = reference.partition("°")
        scales = {re.sub(r"\\text|[{} ]", "", scale) for scale in (given_scale, reference_scale)} - {""}
        return _compare_magnitudes(given_number, reference_number) if scales in ({"C"}, {"F"}) else Match.CANNOT_TELL
    if "°" in given and "°" in reference:
        return _compare_magnitudes(given.replace("°", ""), reference.replace("°", ""))
    degrees, other = (given, reference) if "°" in given else (reference, given)
    in_radians = _compare_formulas(rf"({degrees.replace('°', '')}) \cdot \frac{{\pi}}{{180}}", other)
    if r"\pi" in other:
        return in_radians
    return _select_closest_match(_compare_magnitudes(degrees.replace("°", ""), other), in_radians)


def _select_closest_match(*matches: Match) -> Match:
    return min(matches, key=[Match.SAME, Match.CANNOT_TELL, Match.DIFFERENT].index)


def _compare_times_or_ratios(given: str, reference: str) -> Match:
    given_clock, reference_clock = _CLOCK_TIME.fullmatch(given), _CLOCK_TIME.fullmatch(reference)
    has_meridiem = any(clock and clock["meridiem"] for clock in (given_clock, reference_clock))
    if given_clock and reference_clock:
        match = _compare_clock_times(given_clock, reference_clock)
        is_same_ratio = (
            match == Match.DIFFERENT and not has_meridiem and _compare_ratios(given, reference) == Match.SAME
        )
        return Match.CANNOT_TELL if is_same_ratio else match
    if given_clock or reference_clock:  # 9:30 is 9.5 hours, 570 minutes or the ratio 3/10.
        return Match.CANNOT_TELL
    match = _compare_ratios(given, reference)
    are_durations = all(re.fullmatch(r"\d+(?::[0-5]\d)+", text) for text in (given, reference))  # 25:30 and 35:42
    return Match.CANNOT_TELL if are_durations and match == Match.SAME else match


def _compare_clock_times(given: re.Match[str], reference: re.Match[str]) -> Match:
    def list_hours(clock: re.Match[str]) -> set[int]:
        hour = int(clock["hour"])
        if clock["meridiem"]:
            return {hour % 12 + 12 * (clock["meridiem"].lower() == "p")}
        return {hour % 12, hour % 12 + 12} if 0 < hour <= 12 else {hour % 24}

    if (given["minute"] or "00") != (reference["minute"] or "00"):
        return Match.DIFFERENT if given[0].count(":") == reference[0].count(":") else Match.CANNOT_TELL
    if not list_hours(given) & list_hours(reference):
        return Match.DIFFERENT
    is_same = list_hours(given) == list_hours(reference) or int(given["hour"]) == int(reference["hour"])
    return Match.SAME if is_same else Match.CANNOT_TELL


def _compare_ratios(given: str, reference: str) -> Match:
    def list_quotients(text: str) -> list[str]:
        first, *others = split_outside_brackets(text, ":")[0]
        return [rf"\frac{{{first}}}{{{other}}}" for other in others] or [first]

    given_quotients, reference_quotients = list_quotients(given), list_quotients(reference)
    if len(given_quotients) != len(reference_quotients):
        return Match.CANNOT_TELL
    return require_all(map(_compare_formulas, given_quotients, reference_quotients, strict=True))


def _compare_words(given: str, reference: str) -> Match:
    given_key, reference_key = (_SYNONYMS.get(text.casefold(), text.casefold()) for text in (given, reference))
    if given_key == reference_key:  # Case distinguishes variables, as in Rr and rr.
        if len(given_key) == 1 and "j" < given_key <= "z":  # A to J may be choices.
            return Match.DIFFERENT
        is_word = given_key == "no" or (len(given_key) > 2 and re.search("[aeiou]", given_key))
        return Match.SAME if is_word else Match.CANNOT_TELL
    is_anagram = sorted(given_key) == sorted(reference_key)  # Equal as products, but not as words.
    is_comparable = " " not in given + reference and (len(given) == 1) == (len(reference) == 1)
    is_abbreviation = given_key.startswith(reference_key) or reference_key.startswith(given_key)
    is_different = is_comparable and (given + reference).isascii() and not is_anagram and not is_abbreviation
    return Match.DIFFERENT if is_different else Match.CANNOT_TELL


def _compare_numbers(given: str, reference: str) -> Match:
    values = [parse_number(text) or Fraction(0) for text in (given, reference)]
    difference = abs(values[0] - values[1])
    if not difference:
        return Match.SAME
    errors = [get_rounding_error(text) for text in (given, reference) if get_relative_rounding_error(text)]
    if errors and difference <= abs(values[1]) / 10**14 and difference < Fraction(1, 10**6):
        return Match.CANNOT_TELL  # Floating-point noise, as in 0.30000000000000004.
    if difference > max(errors, default=0):
        return Match.DIFFERENT
    return _classify_rounding(given, reference)


def _classify_rounding(given: str, reference: str) -> Match:
    """Return the match of two values of which one is a rounding of the other. Only the question says whether 3.14 is
    enough for π.
    """
    for decimal, other in _list_both_orders(given, reference):
        digit_count = len(decimal.replace(".", "").lstrip("-0"))
        is_precise = re.fullmatch(r"-?\d*\.\d{5,}", decimal) and digit_count >= SUFFICIENT_DIGIT_COUNT
        if is_precise and re.search(r"/|\\", other) and "." not in other:
            return Match.SAME
    return Match.CANNOT_TELL


def _compare_formulas(given: str, reference: str) -> Match:
    """Compare under each reading of ambiguous notation. The readings must agree."""
    readings = {(given, reference)}
    readings |= {
        (_AMBIGUOUS_DIVISION.sub(r"\1 \\cdot ", a), _AMBIGUOUS_DIVISION.sub(r"\1 \\cdot ", b)) for a, b in readings
    }
    readings |= {(re.sub(r"\\log(?! ?_)", r"\\ln", a), re.sub(r"\\log(?! ?_)", r"\\ln", b)) for a, b in readings}
    replies = [math_process.compare_values(*reading) for reading in readings]
    return require_consensus(
        _classify_rounding(given, reference) if reply == math_process.ROUNDED else Match(reply) for reply in replies
    )
