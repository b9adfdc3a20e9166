"""Compares a claimed output with a program's actual output, ignoring formatting, rounding and term order."""

import re

from mathvet.math.expressions import is_same_value
from mathvet.math.numerals import NUMBER_PATTERN, is_equal_within_rounding

_NUMBERS = re.compile(rf"(?:(?<![\w)])-)?{NUMBER_PATTERN}")
_WORDS = re.compile(r"[^\W\d_]+|[<>]=?|(?<= )[-+*/](?= )")
_NUMPY_SCALAR = re.compile(r"\b(?:np|numpy)\.\w+\(([^()]*)\)")
_LABEL = re.compile(r"([^\W\d][\w ']*+)[:=：] *+(?=\S)")
_NEGATIONS = {"no", "not", "never", "cannot", "t", "false", "none"}


def is_same_output(claimed: str, actual: str) -> bool:
    claimed_lines, actual_lines = _normalize_lines(claimed), _normalize_lines(actual)
    if len(claimed_lines) == len(actual_lines):
        return all(map(_is_same_line, claimed_lines, actual_lines, strict=True))
    if "..." in claimed_lines:
        head_count, tail_count = claimed_lines.index("..."), claimed_lines[::-1].index("...")
        claimed_excerpt = claimed_lines[:head_count] + claimed_lines[len(claimed_lines) - tail_count :]
        actual_excerpt = actual_lines[:head_count] + actual_lines[len(actual_lines) - tail_count :]
        return len(actual_lines) >= len(claimed_excerpt) and all(
            map(_is_same_line, claimed_excerpt, actual_excerpt, strict=True)
        )
    return bool(claimed_lines and actual_lines) and _is_same_text(" ".join(claimed_lines), " ".join(actual_lines))


def _normalize_lines(output: str) -> list[str]:
    output = _NUMPY_SCALAR.sub(r"\1", output).replace("−", "-").replace("$", "")
    return [" ".join(line.split()) for line in output.splitlines() if line.strip()]


def _is_same_line(claimed: str, actual: str) -> bool:
    if claimed == actual or is_equal_within_rounding(claimed, actual):
        return True
    (claimed_label, claimed_value), (actual_label, actual_value) = _split_label(claimed), _split_label(actual)
    is_same = is_same_value(claimed_value, actual_value)
    if is_same is None:
        return _is_same_text(claimed, actual)
    return is_same and _has_same_words(claimed_label, actual_label)


def _split_label(line: str) -> tuple[str, str]:
    label = _LABEL.match(line)
    value = line[label.end() :] if label else line
    if re.fullmatch(rf"-?{NUMBER_PATTERN}", value):
        value = value.replace(",", "")  # Python would read 1,200 as a pair.
    return label[1] if label else "", value


def _is_same_text(claimed: str, actual: str) -> bool:
    claimed_numbers, actual_numbers = _NUMBERS.findall(claimed), _NUMBERS.findall(actual)
    if not claimed_numbers and not actual_numbers:
        return _WORDS.findall(claimed.casefold()) == _WORDS.findall(actual.casefold())
    return (
        len(claimed_numbers) == len(actual_numbers)
        and all(map(is_equal_within_rounding, claimed_numbers, actual_numbers, strict=True))
        and _has_same_words(_NUMBERS.sub(" ", claimed), _NUMBERS.sub(" ", actual))
    )


def _has_same_words(claimed: str, actual: str) -> bool:
    """Compare the words of `claimed` and `actual`. One may omit labels and units, but not omit a negation or substitute
    a word.
    """
    shorter, longer = sorted((_WORDS.findall(claimed.casefold()), _WORDS.findall(actual.casefold())), key=len)
    remaining = iter(longer)
    is_subsequence = all(word in remaining for word in shorter)
    return is_subsequence and (not shorter or not _NEGATIONS & (set(longer) - set(shorter)))
