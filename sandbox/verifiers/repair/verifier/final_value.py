"""Extracts the final value of a submission, which may be a bare value or a worked solution.

The task's original verifier had no expected answer, so its repair took the final value of the task's solution.
This file is copied into tasks, so it uses the standard library alone.
"""

from __future__ import annotations

import re

MAX_LINE_LENGTH = 1000
MAX_SEPARATOR_LENGTH = 60

_BOX_START = re.compile(r"\\(?:boxed|fbox)\s?\{")
_BRACE = re.compile(r"\\.|[{}]")
_SEPARATOR = re.compile(r"(?:[\s$,;/{}]|\\[][(),;: ]|\\q?quad|\\text|and|or)*")
_MARKER = re.compile(r"(?:^####|\banswer(?: is:?|:)) *", re.IGNORECASE)
_CLOSING_WORDS = re.compile(r"\.?(?: I hope it is correct\.?)?$")
_MATH_DELIMITERS = re.compile(r"\$([^$]+)\$|\\\(((?:(?!\\\().)+)\\\)")


def extract_final_value(text: str) -> str:
    """Return the content of the last box, else the value after a marker in the last line, else all of `text`."""
    return " ".join((_extract_boxed_value(text) or _extract_marked_value(text) or text).split())


def _extract_boxed_value(text: str) -> str:
    """Adjacent boxes form one value, so that a list of guesses does not equal its last member."""
    values: list[str] = []
    end = 0
    while box := _BOX_START.search(text, end):
        depth = 1
        for token in _BRACE.finditer(text, box.end()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if depth == 0:
                break
        else:
            return text  # The last box is not closed.
        if box.start() - end > MAX_SEPARATOR_LENGTH or not _SEPARATOR.fullmatch(text, end, box.start()):
            values = []
        value, end = text[box.end() : token.start()].strip(), token.end()
        if value not in values[-1:]:
            values.append(value)
    return ", ".join(values)


def _extract_marked_value(text: str) -> str:
    line = text.strip().rpartition("\n")[2]
    marker = _MARKER.search(line) if len(line) <= MAX_LINE_LENGTH else None
    if not marker:
        return ""
    value = _CLOSING_WORDS.sub("", re.sub(r"(?i)^the (?:final )?answer is:? *", "", line[marker.end() :]))
    delimited = _MATH_DELIMITERS.fullmatch(value)
    return delimited[1] or delimited[2] if delimited else value
