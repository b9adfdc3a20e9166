"""Replaces spans with placeholders, so that the line, list and step rules never match inside math or code."""

import re
from collections.abc import Callable, Iterable

from annotator.rendering.spans import Span, SpanKind

INLINE_PLACEHOLDER, DISPLAY_PLACEHOLDER, BLOCK_PLACEHOLDER = "\x00", "\x01", "\x02"
_PLACEHOLDER_BY_KIND = {
    SpanKind.INLINE_MATH: INLINE_PLACEHOLDER,
    SpanKind.INLINE_CODE: INLINE_PLACEHOLDER,
    SpanKind.DISPLAY_MATH: DISPLAY_PLACEHOLDER,
}
_PLACEHOLDER_PATTERN = re.compile(f"[{INLINE_PLACEHOLDER}{DISPLAY_PLACEHOLDER}{BLOCK_PLACEHOLDER}]")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f]")
_CONTROL_PICTURES_OFFSET = 0x2400


def normalize_newlines(text: str) -> str:
    return text.replace("\r\n", "\n")


def replace_control_characters(text: str) -> str:
    r"""Replace each control character with its Unicode control picture, so `text` cannot contain a placeholder.

    A form feed is usually the `\f` of a `\frac` that was unescaped once too often. Annotators should see it.
    """
    return _CONTROL_CHARACTER.sub(lambda match: chr(_CONTROL_PICTURES_OFFSET + ord(match[0])), text)


def get_placeholder(span: Span) -> str:
    return _PLACEHOLDER_BY_KIND.get(span.kind, BLOCK_PLACEHOLDER)


def mask_spans(text: str, spans: Iterable[Span], get_replacement: Callable[[Span], str] = get_placeholder) -> str:
    parts = []
    position = 0
    for span in spans:
        parts += [text[position : span.start], get_replacement(span)]
        position = span.end
    return "".join(parts) + text[position:]


def unmask_spans(html: str, elements: Iterable[str]) -> str:
    """Replace the placeholders in `html` with `elements`. Every placeholder must still be present and in order."""
    remaining = iter(elements)
    return _PLACEHOLDER_PATTERN.sub(lambda _: next(remaining), html)
