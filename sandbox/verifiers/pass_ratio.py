"""pass_ratio: the fraction of passed tests that SkyRL's reward shaper parses from a verifier's output.

The shaper's edge cases are reproduced, because they affect training. Its regex backtracking is not: every scan here
takes linear time.
"""

import re
from collections import Counter
from dataclasses import dataclass

_OUTCOMES = ("passed", "failed", "error", "errors", "skipped", "xfailed", "xpassed")
_MAX_COUNT_DIGITS = 100  # converting text to int takes quadratic time

_BETWEEN_EQUALS_SIGNS = re.compile(r"(?<==)[^=]++(?==)")
_DURATION = re.compile(r"[\d.]++s?", re.IGNORECASE)
_COUNT = re.compile(r"(?<!\d)(\d++)\s++(\w++)")
# A count follows the previous one after a comma, or directly after its word with no separator.
_COUNTS = re.compile(r"\d++\s++(?:\w++,\s*+\d++\s++|\w{2,}+(?<=\d)\s++)*+\w++,?")
_OUTCOME_LINE = re.compile(r"^(PASSED|FAILED|ERROR|XFAIL|XPASS|SKIPPED)\s", re.MULTILINE)
_NOTHING_COLLECTED = re.compile(r"error during collection|no tests ran|collection error|import error", re.IGNORECASE)
_INTERRUPTED = re.compile(r"interrupted:(.*)", re.IGNORECASE)

_UNITTEST_TOTAL = re.compile(r"ran\s++(\d++)\s++tests?\s++in\s++[\d.]++s", re.IGNORECASE)
_UNITTEST_FAILED = re.compile(r"failed\s*+\(([^)]++)(\)|\Z)", re.IGNORECASE)
_UNITTEST_OK = re.compile(r"^ok(?:\s*+\(([^)]++)(\)))?", re.IGNORECASE | re.MULTILINE)
_UNITTEST_COUNT = re.compile(r"(?<!\w)(\w++)=(\d++)")

# A word in square brackets counts twice.
_PASS_WORD = re.compile(r"\b(?:pass|passed|success|(?-i:OK))\b|\[(?=pass\])|✓", re.IGNORECASE)
_FAIL_WORD = re.compile(r"\b(?:fail|failed|failure|error)\b|\[(?=(?:fail|error)\])|[✗✘]", re.IGNORECASE)


@dataclass(frozen=True)
class PassRatio:
    value: float
    parsed: bool  # When false, `value` is the reward, so training gets a binary signal.


def compute_pass_ratio(output: str, reward: float | None) -> PassRatio:
    test_counts = _count_tests(output)
    if test_counts is None:
        return PassRatio(reward or 0.0, parsed=False)
    passed, total = test_counts
    return PassRatio(passed / total if total else 0.0, parsed=True)


def _count_tests(output: str) -> tuple[int, int] | None:
    """Return (passed, total) from the first parser that recognizes `output`. If it fails, return None without trying
    another.
    """
    summary = _find_pytest_summary(output)
    if summary or "PASSED " in output or "FAILED " in output or "pytest" in output.lower():
        return _count_pytest_tests(output, summary)
    if total_match := _UNITTEST_TOTAL.search(output):
        return _count_unittest_tests(output, _parse_count(total_match[1]))
    pass_count, fail_count = len(_PASS_WORD.findall(output)), len(_FAIL_WORD.findall(output))
    return (pass_count, pass_count + fail_count) if pass_count + fail_count else None


def _find_pytest_summary(output: str) -> str | None:
    """Return the counts part of the first summary such as `= 1 failed, 1 passed in 0.1s =`, or None."""
    for segment in _BETWEEN_EQUALS_SIGNS.finditer(output):
        match segment[0].strip().rsplit(maxsplit=2):
            case [counts, word, duration] if word.lower() == "in":
                if _DURATION.fullmatch(duration) and _COUNTS.fullmatch(counts):
                    return counts
    return None


def _count_pytest_tests(output: str, summary: str | None) -> tuple[int, int] | None:
    if _NOTHING_COLLECTED.search(output) or any("error" in rest.lower() for rest in _INTERRUPTED.findall(output)):
        return None
    if summary:
        counts = {outcome.lower(): _parse_count(count) for count, outcome in _COUNT.findall(summary)}
        return counts.get("passed", 0), sum(counts.get(outcome, 0) for outcome in _OUTCOMES)
    lines = Counter(_OUTCOME_LINE.findall(output))
    return (lines["PASSED"], lines.total()) if lines else None


def _count_unittest_tests(output: str, total: int) -> tuple[int, int]:
    counts: dict[str, int] = {}
    for status_match in (_UNITTEST_FAILED.search(output), _UNITTEST_OK.search(output)):
        if status_match and status_match[2]:
            counts |= {name.lower(): _parse_count(count) for name, count in _UNITTEST_COUNT.findall(status_match[1])}
    not_passed = sum(counts.get(name, 0) for name in ("failures", "errors", "skipped"))
    return max(0, total - not_passed), total


def _parse_count(digits: str) -> int:
    return int(digits[:_MAX_COUNT_DIGITS])
