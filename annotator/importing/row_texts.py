"""Parses the question, the answer and the reference answer from the mapped columns of a row."""

import re
from typing import Any

from annotator.importing.columns import (
    PARAGRAPH_SEPARATOR,
    decode_json_cell,
    get_column_value,
)
from annotator.importing.mapping import (
    ColumnMapping,
)
from annotator.importing.readers import to_text

MAX_FINAL_ANSWER_WORDS = 40
FINAL_ANSWER_PATTERN = re.compile(r"#### ?([^#\n]{0,40}\d[^#\n]{0,40})")  # does not match a Markdown heading


def is_string_list(value: Any) -> bool:
    return isinstance(value, list) and all(type(part) is str for part in value)


def _to_optional_text(value: Any) -> str | None:
    if type(value) is not str:
        value = PARAGRAPH_SEPARATOR.join(value) if is_string_list(value) else to_text(value)
    return value if value and not value.isspace() else None


def parse_texts(
    values: dict[str, Any], mapping: ColumnMapping
) -> tuple[str | None, str | None, list[str] | None, str | None]:
    """Return the question, the answer, its steps and the reference answer in the columns of `mapping`."""
    question = _to_optional_text(get_column_value(values, mapping["question"]))
    answer, steps = _parse_answer(get_column_value(values, mapping["answer"]), mapping["answer"])
    reference_column = mapping["reference_answer"]
    return (
        question,
        answer,
        steps,
        _parse_reference(get_column_value(values, reference_column)) if reference_column else None,
    )


def is_working(value: Any) -> bool:
    """Return whether `value` is a worked solution, as opposed to a final value."""
    return isinstance(value, str) and bool(extract_final_answer(value) or len(value.split()) > MAX_FINAL_ANSWER_WORDS)


def _parse_answer(value: Any, column: str) -> tuple[str | None, list[str] | None]:
    if "steps" in column.lower():
        value = decode_json_cell(value)
    answer = _to_optional_text(value)
    return answer, value if answer and is_string_list(value) else None


def _parse_reference(value: Any) -> str | None:
    if isinstance(value, list) and len(value) < 2:
        value = value[0] if value else None
    return _to_optional_text(to_text(value))


def extract_final_answer(answer: str | None) -> str | None:
    """Return the final value of a GSM8K-style `answer`, which ends with `#### 18`, or None."""
    if answer is None or (start := answer.rfind("####", -120)) < 0:
        return None
    match = FINAL_ANSWER_PATTERN.fullmatch(answer[start:].rstrip())
    return match[1].strip() if match else None
