"""The apostrophe that keeps a spreadsheet from running a cell of an exported CSV file as a formula.

A text that would look guarded gets another apostrophe, so `remove_guard(add_guard(text)) == text` for every text.
"""

import re

_FORMULA_PATTERN = re.compile(r"'*+(?![+-][0-9.]+\Z)\s*[=+\-@＝＋－＠]")  # does not match a signed number


def add_guard(text: str) -> str:
    return f"'{text}" if _FORMULA_PATTERN.match(text) else text


def remove_guard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA_PATTERN.match(cell) else cell
