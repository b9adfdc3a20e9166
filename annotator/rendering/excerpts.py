"""Truncates a text without splitting a formula."""

import re

from annotator.rendering.spans import SpanKind, find_spans

_MAX_FORMULA_LENGTH = 300
_REST_OF_WORD = re.compile(r"[0-9A-Za-z.,]{0,30}")


def build_excerpt(text: str, length: int) -> str:
    """Return about the first `length` characters of `text` on one line. A partial formula would be typeset as a
    different one, so each formula is kept whole or omitted.
    """
    head, parts, position = text[: length + _MAX_FORMULA_LENGTH], [], 0
    end = _REST_OF_WORD.match(text, min(length, len(text))).end()  # type: ignore[union-attr]
    for span in find_spans(head):
        if span.start >= end:
            break
        if span.kind not in (SpanKind.INLINE_MATH, SpanKind.DISPLAY_MATH) or "\\begin" in span.body:
            end = span.start
            break
        parts += [head[position : span.start], f"\\({span.body}\\)"]
        position = span.end
    end = max(end, position)
    excerpt = " ".join("".join([*parts, head[position:end]]).split())
    return excerpt + "…" * bool(text[end : end + _MAX_FORMULA_LENGTH].strip())
