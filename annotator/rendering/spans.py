"""Finds the spans that are excluded from Markdown parsing: math, code, figures and TeX tables.

Each opening delimiter looks up its closing delimiter in an index built in one pass, so unclosed delimiters cannot make
the scan quadratic.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from annotator.rendering.math_delimiters import BLANK_LINE, is_display_math, is_inline_math


class SpanKind(Enum):
    INLINE_MATH = auto()
    DISPLAY_MATH = auto()
    INLINE_CODE = auto()
    CODE_BLOCK = auto()
    FIGURE = auto()
    TABULAR = auto()


class Span(NamedTuple):
    kind: SpanKind
    start: int
    end: int
    body: str
    language: str = ""


_BLOCK_OPENER = re.compile(r"(?<!`)(`{3,}+)[ \t]*+([\w+#.-]*+)[ \t]*+\n|\[asy\]")
_FENCE_CLOSER = re.compile(r"(?<!`)(`{3,}+)([A-Za-z]*+)[ \t]*+$", re.MULTILINE)
_FIGURE_TAG = re.compile(r"\[/?asy\]")
_TOKEN = re.compile(r"\\(?:begin|end)\{[A-Za-z]{1,20}\*?\}|\\(?:boxed|fbox)\{|\\[\\$()\[\]]|\$|`+")
_BRACE_OR_BREAK = re.compile(rf"\\.|[{{}}]|{BLANK_LINE.pattern}")
_TEXT_COMMAND = re.compile(r"\\(?:text[a-z]{0,6}|[mh]box|tag|f?colorbox(?:\{[#\w]{1,20}\}){1,2}) ?\{")
_QUOTE_PREFIX = re.compile(r"[ \t]*+(?:> ?)++")
_BRACKETS = {r"\(": (r"\)", SpanKind.INLINE_MATH), r"\[": (r"\]", SpanKind.DISPLAY_MATH)}
_DISPLAY_ENVIRONMENT = re.compile(r"\\begin\{(?:align|alignat|flalign|gather|equation|eqnarray|multline|CD)\*?\}")
_BLOCK_ENVIRONMENT = re.compile(r"\\begin\{(?:aligned|alignedat|gathered|split|array)\}")
_INLINE_ENVIRONMENT = re.compile(r"\\begin\{(?:[pbBvV]?matrix\*?|smallmatrix|[dr]?cases)\}")
BEGIN_TABULAR, END_TABULAR = r"\begin{tabular}", r"\end{tabular}"


def find_spans(text: str) -> list[Span]:
    """The spans of `text` in order. None overlaps another."""
    spans: list[Span] = []
    position = 0
    for block in _iter_block_spans(text):
        spans += _SpanScanner(text[position : block.start], position).iter_spans()
        spans.append(block)
        position = block.end
    return spans + list(_SpanScanner(text[position:], position).iter_spans())


def _iter_block_spans(text: str) -> Iterator[Span]:
    position = 0
    while opener := _BLOCK_OPENER.search(text, position):
        position = opener.end()
        if opener[1]:
            block = _parse_code_block(text, opener)
        elif (closer := _FIGURE_TAG.search(text, position)) and closer[0] == "[/asy]":
            block = Span(SpanKind.FIGURE, opener.start(), closer.end(), text[position : closer.start()])
        else:
            continue
        yield block
        position = block.end


def _parse_code_block(text: str, opener: re.Match[str]) -> Span:
    body_end = end = len(text)
    for closer in _FENCE_CLOSER.finditer(text, opener.end()):
        if len(closer[1]) >= len(opener[1]):
            # A fence that names a language opens the next block: this one was left unclosed.
            body_end, end = closer.start(), closer.start() if closer[2] else closer.end(1)
            break
    return Span(SpanKind.CODE_BLOCK, opener.start(), end, text[opener.end() : body_end], opener[2])


class _SpanScanner:
    """Scans a segment of text between code blocks and figures. `offset` is the segment's start in the full text."""

    def __init__(self, text: str, offset: int) -> None:
        self.text = text
        self.offset = offset
        self.tokens = [(match.start(), match[0]) for match in _TOKEN.finditer(text)]
        self.offsets_by_token: dict[tuple[str, bool], list[int]] = defaultdict(list)
        self.environment_ends: dict[int, int] = {}
        # A delimiter inside \text{…} belongs to nested math, and cannot close a formula that opens outside it.
        self.nested_offsets = self._find_nested_offsets()
        unclosed: dict[str, list[int]] = defaultdict(list)
        for start, token in self.tokens:
            is_nested = start in self.nested_offsets
            if token == "$" and text.startswith("$$", start):
                self.offsets_by_token["$$", is_nested].append(start)
            self.offsets_by_token[token, is_nested].append(start)
            if token.startswith(r"\begin"):
                unclosed[token.removeprefix(r"\begin")].append(start)
            elif token.startswith(r"\end") and (open_offsets := unclosed[token.removeprefix(r"\end")]):
                self.environment_ends[open_offsets.pop()] = start + len(token)

    def _find_nested_offsets(self) -> set[int]:
        offsets: set[int] = set()
        position = 0
        while command := _TEXT_COMMAND.search(self.text, position):
            position = self._group_ends.get(command.end() - 1, command.end())
            offsets.update(token.start() for token in _TOKEN.finditer(self.text, command.end(), position))
        return offsets

    def _remove_quote_prefixes(self, span: Span) -> Span:
        """Remove the `>` that starts each line of a formula inside a Markdown quote."""
        first_line, *lines = self.text[span.start : span.end].split("\n")
        if not lines or span.kind is SpanKind.INLINE_CODE:
            return span
        line_start = self.text.rfind("\n", 0, span.start) + 1
        prefix = _QUOTE_PREFIX.match(self.text, line_start, span.start)
        if not prefix or not all(map(_QUOTE_PREFIX.match, lines)):
            return span
        if span.kind is SpanKind.INLINE_MATH and prefix.end() == span.start and re.search(r"\w", first_line):
            return span  # It may continue a chain of inequalities.
        markers = rf"(?:[ \t]*>){{{prefix[0].count('>')}}} ?"
        starts_on_next_line = first_line.strip() in ("$$", "$", r"\[", r"\(")
        return span._replace(body=re.sub(rf"\n{markers}", "\n", "\n" * starts_on_next_line + span.body).strip())

    def iter_spans(self) -> Iterator[Span]:
        position = 0
        for start, token in self.tokens:
            if start >= position and (span := self._parse_span(start, token)):
                position = span.end
                yield self._remove_quote_prefixes(span)._replace(
                    start=span.start + self.offset, end=span.end + self.offset
                )

    def _parse_span(self, start: int, token: str) -> Span | None:
        if token == "$":
            return (
                self._parse_double_dollar(start)
                if self.text.startswith("$$", start)
                else self._parse_single_dollar(start)
            )
        if token == "`":
            return self._parse_inline_code(start)
        if token in _BRACKETS:
            return self._parse_brackets(start, token)
        if token.endswith("{"):
            end = self._group_ends.get(start + len(token) - 1)
            return _build_math_span(SpanKind.INLINE_MATH, start, end, self.text[start:end]) if end else None
        if end := self.environment_ends.get(start):
            if token == BEGIN_TABULAR:
                return Span(SpanKind.TABULAR, start, end, self.text[start:end])
            if _DISPLAY_ENVIRONMENT.match(token) or _BLOCK_ENVIRONMENT.match(token):
                return _build_math_span(SpanKind.DISPLAY_MATH, start, end, self.text[start:end])
            if _INLINE_ENVIRONMENT.match(token):
                return _build_math_span(SpanKind.INLINE_MATH, start, end, self.text[start:end])
        return None

    def _find_next_token(self, token: str, opener_offset: int, opener_length: int) -> int | None:
        offsets = self.offsets_by_token[token, opener_offset in self.nested_offsets]
        index = bisect_left(offsets, opener_offset + opener_length)
        return offsets[index] if index < len(offsets) else None

    def _get_previous_character(self, position: int) -> str:
        return self.text[position - 1] if position else ""

    def _parse_single_dollar(self, start: int) -> Span | None:
        if (closer_offset := self._find_next_token("$", start, 1)) is None:
            return None
        body = self.text[start + 1 : closer_offset]
        if not is_inline_math(
            self._get_previous_character(start), body, self.text[closer_offset + 1 : closer_offset + 3]
        ):
            return None
        return _build_math_span(SpanKind.INLINE_MATH, start, closer_offset + 1, body)

    def _parse_double_dollar(self, start: int) -> Span | None:
        if self.text.startswith("$$$", start) or (closer_offset := self._find_next_token("$$", start, 2)) is None:
            return None
        body = self.text[start + 2 : closer_offset]
        if not is_display_math(body, self.text[closer_offset + 2 : closer_offset + 4]):
            return None
        return _build_math_span(SpanKind.DISPLAY_MATH, start, closer_offset + 2, body)

    def _parse_brackets(self, start: int, opener: str) -> Span | None:
        closer, kind = _BRACKETS[opener]
        closer_offset, next_opener_offset = (
            self._find_next_token(closer, start, 2),
            self._find_next_token(opener, start, 2),
        )
        if closer_offset is None or (next_opener_offset is not None and next_opener_offset < closer_offset):
            return None
        body = self.text[start + 2 : closer_offset]
        return _build_math_span(kind, start, closer_offset + 2, body) if body.strip() else None

    def _parse_inline_code(self, start: int) -> Span | None:
        """Parse inline code at `start`. Stricter than Markdown, because backticks are also used as quotes: `a' or the
        years `02-`03.
        """
        if (closer_offset := self._find_next_token("`", start, 1)) is None:
            return None
        body = self.text[start + 1 : closer_offset]
        adjacent_characters = self._get_previous_character(start) + self.text[closer_offset + 1 : closer_offset + 2]
        if (
            "\n" in body
            or body != body.strip()
            or any(character.isascii() and character.isalnum() for character in adjacent_characters)
        ):
            return None
        return Span(SpanKind.INLINE_CODE, start, closer_offset + 1, body)

    @cached_property
    def _group_ends(self) -> dict[int, int]:
        """Maps the offset of each `{` to the end offset of its matching `}`, if that is in the same paragraph."""
        ends: dict[int, int] = {}
        unclosed: list[int] = []
        for match in _BRACE_OR_BREAK.finditer(self.text):
            if match[0] == "{":
                unclosed.append(match.start())
            elif match[0] == "}" and unclosed:
                ends[unclosed.pop()] = match.end()
            elif match[0].isspace():
                unclosed.clear()
        return ends


def _build_math_span(kind: SpanKind, start: int, end: int, body: str) -> Span:
    tex = body.strip()
    if tex.startswith(BEGIN_TABULAR) and tex.endswith(END_TABULAR) and tex.count(END_TABULAR) == 1:
        return Span(SpanKind.TABULAR, start, end, tex)
    if tex.endswith("\\") and body[-1].isspace():
        tex += " "  # The space belongs to the command `\ `.
    return Span(SpanKind.DISPLAY_MATH if _DISPLAY_ENVIRONMENT.search(tex) else kind, start, end, tex)
