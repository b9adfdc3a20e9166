"""Checks an answer's final value against the reference answer."""

import re

from mathvet.math.comparison import compare_values, split_members
from mathvet.math.final_values import Conclusion, extract_conclusion
from mathvet.math.match import FinalAnswer, Match, require_consensus

MAX_VALUES = 6
# A longer answer with no marked result may be a proof, which states its result before it ends.
MAX_CALCULATION_LENGTH = 500


def check_final_answer(answer: str, reference_answer: str) -> FinalAnswer:
    given, reference = extract_conclusion(answer), extract_conclusion(reference_answer)
    match = _compare_conclusions(given, reference)
    if match == Match.DIFFERENT and not given.is_marked and _mentions_value(answer, reference.values[0]):
        match = Match.CANNOT_TELL
    return FinalAnswer(given.display_text, reference.display_text, match)


def _compare_conclusions(given: Conclusion, reference: Conclusion) -> Match:
    if given.statement and given.statement == reference.statement and given.values == reference.values:
        return Match.SAME if given.is_complete and reference.is_complete else Match.CANNOT_TELL
    if len(reference.values) != 1 or not 0 < len(given.values) <= MAX_VALUES:
        return Match.CANNOT_TELL
    expected = reference.values[0]
    # If only some of a sentence's values match, it is unknown which one is the answer.
    match = require_consensus(compare_values(value, expected) for value in given.values)
    if match != Match.SAME and len(split_members(expected)) > 1:
        # The parts of a result may be stated one by one.
        if len(given.parts) > 1 and compare_values(", ".join(given.parts), expected) != Match.DIFFERENT:
            return Match.CANNOT_TELL
        if len(given.values) > 1 or not (given.is_marked or given.is_bare):
            return Match.CANNOT_TELL
    if match == Match.DIFFERENT and not (given.is_definite and reference.is_definite):
        return Match.CANNOT_TELL
    return match


def _mentions_value(answer: str, value: str) -> bool:
    """Return whether `answer` is long and contains every number in `value`."""
    numbers = set(re.findall(r"\d+", value))
    return len(answer) > MAX_CALCULATION_LENGTH and numbers <= set(re.findall(r"\d+", answer))
