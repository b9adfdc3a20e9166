"""Splits an answer into the steps that annotators can select.

Explicit structure has priority: "Step N", numbered items, paragraphs. If that gives fewer than `MIN_STEP_COUNT` steps,
the answer is split at lines, and then at sentences. A step is always a substring of the answer.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from annotator.rendering.inline import BOLD
from annotator.rendering.markdown import DIVIDER, HEADING, LIST_MARKER, parse_table_rows
from annotator.rendering.masking import (
    BLOCK_PLACEHOLDER,
    DISPLAY_PLACEHOLDER,
    get_placeholder,
    mask_spans,
    normalize_newlines,
    replace_control_characters,
)
from annotator.rendering.spans import Span, SpanKind, find_spans

MIN_STEP_COUNT = 3
LONG_STEP_LENGTH = 300

# Two more placeholders: program output, and the last character of a math span that ends a sentence.
_OUTPUT_PLACEHOLDER, _PERIOD_PLACEHOLDER = "\x03", "\x04"
_OUTPUT_LANGUAGES = {"output", "text", "plaintext", "console", "stdout", ""}
_TRAILING_PERIOD = re.compile(r"(?<!\.)(?<!\\right)\.\s*+(?:\}|\\end\{\w++\*?\})?$")
_MARKUP_PREFIX = r"(?:#{1,6} ++)?(?:[-*] )?(?:\*\*)?"
_NAMED_STEP = re.compile(
    rf"{_MARKUP_PREFIX}(?:step|步骤|第) ?(\d{{1,3}}|[一二三四五六七八九])(?![\d个天次年])", re.IGNORECASE
)
_NUMBERED = re.compile(r"(?:#{1,6} ++)?(?:\*\*)?(\d{1,3})(?:[.)](?:\*\*)?(?:\s|$)|、)")
_PART = re.compile(rf"{_MARKUP_PREFIX}(?:Part )?\(?[a-h]\)")
_TITLE = re.compile(r"\*\*[^*]++\*\*:?|[a-h(]{1,2}\)")
_CONCLUSION_START = re.compile(
    rf"#|\*\*|{BLOCK_PLACEHOLDER}|(?:Therefore|Thus|Hence|So|Final|Answer|The answer|In conclusion)\b"
    r"|.*(?:Python|verify|confirm)|答"
)
_FINAL_LINE = re.compile(r"#### ?\S")
_CONTINUATION = re.compile(r"[=≈≡<>≤≥⇒⇔→⟹+×÷·—–_|]|-{2}|(?:and|or|so|where|which|with|for|since|because|i\.e)\b")
_INTRODUCTION_END = re.compile(r"(?:[:：,，=]|\b(?:Then|Hence|Thus|So|Therefore|that|have|get|gives|is|are|as|to))\**$")
_SENTENCE_END = re.compile(
    rf"(?:(?<!\b[A-Z])(?<!\b[DM][rs])(?<!Mrs)(?<!\bSt)(?<!\bvs)(?<!\.[a-z])[.!?]\s|{_PERIOD_PLACEHOLDER})\s*+(?=[A-Z])|。(?=\w)"
)


@dataclass
class _Line:
    start: int
    text: str
    indent: int
    after_blank: bool
    in_table: bool
    has_equation: bool


def split_steps(answer: str) -> list[str]:
    answer = normalize_newlines(answer)
    if not answer.strip():
        return []
    text = replace_control_characters(answer)
    masked = mask_spans(text, find_spans(text), _build_span_mask)
    lines = _parse_lines(masked, text)
    if _is_gsm8k(lines):
        step_offsets = [line.start for line in lines]
    else:
        step_offsets = _find_step_offsets(lines, split_at_lines=False)
        if len(step_offsets) < MIN_STEP_COUNT:
            step_offsets = _find_step_offsets(lines, split_at_lines=True)
        if len(step_offsets) < MIN_STEP_COUNT and not any(_is_numbered(line) for line in lines):
            step_offsets = sorted({*step_offsets, *_iter_sentence_offsets(masked, step_offsets, lines)})
    steps = (answer[start:end].strip() for start, end in pairwise([*step_offsets, len(answer)]))
    return [step for step in steps if step]


def has_step_number(step: str, number: int) -> bool:
    """Return whether the author numbered `step` as `number`."""
    return _find_author_number(step, number) == number


def has_conflicting_numbers(steps: Sequence[str]) -> bool:
    """Return whether the author gave any of `steps` a number other than its 1-based index."""
    return any(_find_author_number(step, number) not in (None, number) for number, step in enumerate(steps, start=1))


def _find_author_number(step: str, number: int) -> int | None:
    """Return the number that starts `step`, whose 1-based index is `number`. Step 1 may start with an introduction."""
    lines = step.split("\n") if number == 1 else [step]
    match = next(filter(None, (_NAMED_STEP.match(line) or _NUMBERED.match(line) for line in lines)), None)
    return _parse_step_number(match[1]) if match else None


def _parse_step_number(numeral: str) -> int:
    return int(numeral) if numeral.isdigit() else "一二三四五六七八九".index(numeral) + 1


def _build_span_mask(span: Span) -> str:
    """Return placeholders of the same length as `span`, so that offsets in the masked text equal
    offsets in the answer.
    """
    is_output = span.kind is SpanKind.CODE_BLOCK and span.language in _OUTPUT_LANGUAGES
    placeholder = _OUTPUT_PLACEHOLDER if is_output else get_placeholder(span)
    is_math = span.kind in (SpanKind.INLINE_MATH, SpanKind.DISPLAY_MATH)
    last_character = _PERIOD_PLACEHOLDER if is_math and _TRAILING_PERIOD.search(span.body) else placeholder
    return placeholder * (span.end - span.start - 1) + last_character


def _parse_lines(masked: str, source: str) -> list[_Line]:
    """Return the non-blank lines of `masked`, with `indent` relative to the least indented line."""
    raw_lines = masked.split("\n")
    lines = []
    start = table_end = 0
    for line_index, raw_line in enumerate(raw_lines):
        if line_index >= table_end:
            table_end = line_index + len(parse_table_rows(raw_lines, line_index))
        if text := raw_line.strip():
            leading_whitespace = raw_line[: len(raw_line) - len(raw_line.lstrip())]
            after_blank = line_index > 0 and not raw_lines[line_index - 1].strip()
            has_equation = "=" in source[start : start + len(raw_line)]
            lines.append(
                _Line(
                    start,
                    text,
                    len(leading_whitespace.expandtabs(4)),
                    after_blank,
                    line_index < table_end,
                    has_equation,
                )
            )
        start += len(raw_line) + 1
    min_indent = min(line.indent for line in lines)
    for line in lines:
        line.indent -= min_indent
    return lines


def _is_gsm8k(lines: list[_Line]) -> bool:
    """Return whether `lines` are in GSM8K format: one plain line per step, then the final answer after `####`."""
    return bool(_FINAL_LINE.match(lines[-1].text)) and not any(
        line.after_blank
        or line.in_table
        or line.text[0] in f"#{DISPLAY_PLACEHOLDER}{BLOCK_PLACEHOLDER}{_OUTPUT_PLACEHOLDER}"
        for line in lines[1:-1]
    )


def _is_numbered(line: _Line) -> bool:
    return bool(_NAMED_STEP.match(line.text) or _NUMBERED.match(line.text))


def _find_numbered_steps(lines: list[_Line]) -> dict[int, int]:
    """Map the index of each line that the author numbered to its number. "Step N" has priority over a numbered list."""
    for pattern in (_NAMED_STEP, _NUMBERED):
        numbered_steps = {
            index: _parse_step_number(match[1])
            for index, line in enumerate(lines)
            if line.indent < 2 and not line.in_table and (match := pattern.match(line.text))
        }
        if len(numbered_steps) > 1:
            return numbered_steps
    return {}


def _find_step_offsets(lines: list[_Line], split_at_lines: bool) -> list[int]:
    numbered_steps = _find_numbered_steps(lines)
    continuation_lines = _find_continuation_lines(lines, numbered_steps)
    starts = [0]
    for index, (previous, line) in enumerate(pairwise(lines), start=1):
        if index in continuation_lines:
            continue
        if index in numbered_steps:
            is_step_start = numbered_steps[index] != 1 or index - 1 in numbered_steps or not _is_introduction(previous)
        else:
            is_step_start = _is_step_start(previous, line, split_at_lines and not numbered_steps)
        if is_step_start:
            starts.append(line.start)
    return starts


def _find_continuation_lines(lines: list[_Line], numbered_steps: dict[int, int]) -> set[int]:
    """Return the indexes of the lines that must not start a step, so that step N matches the author's step N where
    possible.
    """
    if not numbered_steps:
        return set()
    continuation_lines = {
        line_index
        for start_index, end_index in pairwise(numbered_steps)
        if numbered_steps[end_index] == numbered_steps[start_index] + 1
        for line_index in range(start_index + 1, end_index)
    }
    first_index, last_index = min(numbered_steps), max(numbered_steps)
    if numbered_steps[first_index] == 1 and not any(line.has_equation for line in lines[:first_index]):
        continuation_lines.update(range(first_index + 1))  # A greeting or a plan.
    if _NAMED_STEP.match(lines[last_index].text):
        remaining_indexes = range(last_index + 1, len(lines) - 1)
        continuation_lines.update(
            takewhile(lambda index: not _CONCLUSION_START.match(lines[index].text), remaining_indexes)
        )
    return continuation_lines


def _is_introduction(line: _Line) -> bool:
    text = line.text
    return bool(HEADING.match(text) or _TITLE.fullmatch(text) or _INTRODUCTION_END.search(text[-16:]))


def _is_step_start(previous: _Line, line: _Line, split_at_lines: bool) -> bool:
    text = line.text
    if line.in_table or DIVIDER.fullmatch(text) or text[0] in DISPLAY_PLACEHOLDER + _OUTPUT_PLACEHOLDER:
        return False
    if _is_introduction(previous):
        return False
    if HEADING.match(text) or _FINAL_LINE.match(text):
        return True
    if previous.text[-1].islower() and not previous.has_equation and not text[0].isupper():
        return False  # The sentence continues.
    if line.indent > 1 or _CONTINUATION.match(text):
        return False
    if text[0] == BLOCK_PLACEHOLDER:
        return previous.text[-1] == _OUTPUT_PLACEHOLDER
    if LIST_MARKER.match(text):
        return split_at_lines and not _is_numbered(previous)
    if text[0].islower() and previous.text[0] == DISPLAY_PLACEHOLDER and previous.text[-1] != _PERIOD_PLACEHOLDER:
        return False
    after_code = previous.text[-1] in BLOCK_PLACEHOLDER + _OUTPUT_PLACEHOLDER and text[0].isupper()
    return line.after_blank or split_at_lines or after_code or bool(_PART.match(text))


def _iter_sentence_offsets(masked: str, step_offsets: list[int], lines: list[_Line]) -> Iterator[int]:
    """Yield the sentence start offsets within the only step, or within each step longer than `LONG_STEP_LENGTH`."""
    if any(line.in_table or LIST_MARKER.match(line.text) or HEADING.match(line.text) for line in lines):
        return
    # Mask bold text as one uppercase word, so that it is never split.
    masked = BOLD.sub(lambda match: "B" * len(match[0]), masked)
    for start, end in pairwise([*step_offsets, len(masked)]):
        if len(step_offsets) == 1 or end - start > LONG_STEP_LENGTH:
            yield from (match.end() for match in _SENTENCE_END.finditer(masked, start, end))
