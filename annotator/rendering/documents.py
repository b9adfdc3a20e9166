"""Renders the guidelines' inline Markdown that an item's text does not get: links and italics."""

import re

# The patterns match escaped HTML in which math and code are masked. None crosses a tag, except a whole <strong>.
_URL_CHARACTER = r"""(?:(?!&[lg]t;)[^\s\x00-\x1f<>"()\\])"""
_URL_REST = rf"(?:{_URL_CHARACTER}|\({_URL_CHARACTER}*+\))"
_LINK = re.compile(
    rf"(?<!!)\[(?P<label>(?:[^\[\]<\n]|<strong>[^<\[\]]*+</strong>)++)\]"
    rf"\((?P<target>(?:https?://|mailto:|/(?=\w)){_URL_REST}++)(?: \"[^\"<\n\x00-\x1f]*+\")?\)"
    rf"|&lt;(?P<enclosed>https?://{_URL_REST}++)&gt;"
    rf"|(?<![\w/])(?P<bare>https?://(?:(?![^\x00-\x7f]){_URL_REST})+)(?<![.,;:!?*_'\]])",
    re.IGNORECASE,
)
_LINK_PLACEHOLDER = "\x03"
# A delimiter beside a Latin letter, a digit or a bracket is an operator or a subscript: 2*3*4, (a)*b*(c), a_1 + b_1.
_ITALIC = re.compile(
    r"(?<![A-Za-z0-9)\]}*_\\\x00])([*_])(?=[^\s*_])((?:(?!\1)[^<\n]|<strong>[^<*_]*+</strong>)++)(?<![\s\\])\1"
    r"(?![A-Za-z0-9(*_\x00])"
)
_BOLD_ITALIC = re.compile(r"(?<![\w*])\*\*\*(?=\w)([^*<\n]++)(?<!\s)\*\*\*(?![\w*])")


def render_links_and_italics(masked_html: str) -> str:
    """Only http, https, mailto and this site's paths become links. Any other target is displayed as written."""
    anchors = []

    def mask_link(link: re.Match[str]) -> str:
        url = link["target"] or link["enclosed"] or link["bare"]
        label = _render_italics(link["label"]) if link["label"] else url
        anchors.append(f'<a href="{url}" target="_blank" rel="noopener noreferrer">{label}</a>')
        return _LINK_PLACEHOLDER

    html = _render_italics(_LINK.sub(mask_link, masked_html))
    remaining = iter(anchors)
    return re.sub(_LINK_PLACEHOLDER, lambda _: next(remaining), html)


def _render_italics(html: str) -> str:
    return _ITALIC.sub(r"<em>\2</em>", _BOLD_ITALIC.sub(r"<strong><em>\1</em></strong>", html))
