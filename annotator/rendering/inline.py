"""Renders inline content as HTML: text, bold, math and code."""

import re
from html import escape

from annotator.rendering.spans import Span, SpanKind

# Does not match exponentiation: 2**3 + 4**2 and x**n + y**n keep their asterisks.
BOLD = re.compile(
    r"(?<![A-Za-z0-9α-ω)\]*])\*\*(?!\*|\s(?![a-zA-Z]{3}))((?:[^*\n]|\*(?!\*))++)(?<!\s)\*\*(?![0-9*])(?!(?<=\w\*\*)[A-Za-z(])"
)
_ESCAPED_SIGN = re.compile(r"\\\\|\\([$%])")


def render_text(masked: str) -> str:
    html = _ESCAPED_SIGN.sub(lambda match: match[1] or match[0], escape(masked, quote=False))
    return BOLD.sub(r"<strong>\1</strong>", html)


def render_inline_span(span: Span, text: str) -> str:
    """Render `span` of `text`. A math element contains its source, which stays visible unless static/js/math.js can
    typeset `data-tex`.
    """
    if span.kind is SpanKind.INLINE_CODE:
        return f"<code>{escape(span.body)}</code>"
    classes = "math display" if span.kind is SpanKind.DISPLAY_MATH else "math"
    return f'<span class="{classes}" data-tex="{escape(span.body)}">{escape(text[span.start : span.end])}</span>'
