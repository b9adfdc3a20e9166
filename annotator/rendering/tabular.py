"""Renders TeX's `tabular`, which KaTeX lacks, as an HTML table. Rules are preserved: a stem-and-
leaf plot needs them.
"""

import re
from collections.abc import Container, Iterator
from html import escape
from typing import NamedTuple

from annotator.rendering.inline import render_inline_span
from annotator.rendering.masking import mask_spans, unmask_spans
from annotator.rendering.spans import BEGIN_TABULAR, END_TABULAR, SpanKind, find_spans

_COLUMNS = r"\{((?:[lcr|\s]|[pmb]\{[\d.]*+\s?\\?[a-z]{2,11}\}|@\{(?:\\[ ,;])?\})*+)\}"
_PREAMBLE = re.compile(rf"\s*+(?:\[[tbc]\])?\s*+{_COLUMNS}")
_COLUMN = re.compile(r"\{[^}]*\}|([lcrpmb|])")
_SEPARATOR = re.compile(r"\\\\(?:\[-?[\d.]++(?:pt|ex|em|mm|cm)\])?|\\.|[&{}]")
_RULE = re.compile(r"\s*+\\(?:(?:hline|toprule|midrule|bottomrule)(?![A-Za-z])|cline\{(\d\d?)-(\d\d?)\})")
_MULTICOLUMN = re.compile(rf"\\multicolumn\{{([1-9]\d?)\}}{_COLUMNS}\{{(.*)\}}", re.DOTALL)
_STYLED = re.compile(r"\\(textbf|textit|emph|underline|text)\{([^{}]*+)\}")
_STYLE_TAGS = {"textbf": "strong", "textit": "em", "emph": "em", "underline": "u", "text": "span"}
_ESCAPED_SIGN = re.compile(r"\\([$%&#_ ])")
MAX_COLUMNS = 99
ALIGNMENTS = {"c": "align-center", "r": "align-right"}


class _Row(NamedTuple):
    ruled_above: Container[int]
    cells: list[str]


def render_tabular(source: str) -> str | None:
    """Return the HTML for `source`, or None if it uses unsupported TeX."""
    content = source.removeprefix(BEGIN_TABULAR).removesuffix(END_TABULAR)
    if not (preamble := _PREAMBLE.match(content)):
        return None
    body = content[preamble.end() :]
    spans = find_spans(body)
    if any(span.kind not in (SpanKind.INLINE_MATH, SpanKind.DISPLAY_MATH) for span in spans):
        return None
    columns = _parse_column_classes(preamble[1])
    if len(columns) > MAX_COLUMNS:
        return None
    rows = [_parse_row(cells, len(columns)) for cells in _split_rows(mask_spans(body, spans))]
    closing_rules = rows.pop().ruled_above if rows[-1].cells == [""] else []
    html = "".join(_render_row(row, columns, closing_rules if row is rows[-1] else []) for row in rows)
    return unmask_spans(render_table(html, "tabular"), (render_inline_span(span, body) for span in spans))


def render_table(rows: str, style: str) -> str:
    return f'<div class="table-frame"><table class="{style}">{rows}</table></div>'


def _parse_column_classes(specification: str) -> list[list[str]]:
    columns: list[list[str]] = []
    letters = "".join(_COLUMN.findall(specification))
    for column in re.finditer(r"(\w)(\|?)", letters):
        columns.append([ALIGNMENTS.get(column[1], ""), "rule-right" if column[2] else ""])
    if columns and letters.startswith("|"):
        columns[0].append("rule-left")
    return columns


def _split_rows(body: str) -> Iterator[list[str]]:
    cells: list[str] = []
    start = depth = 0
    for match in _SEPARATOR.finditer(body):
        depth += {"{": 1, "}": -1}.get(match[0], 0)
        if depth <= 0 and match[0].startswith(("&", "\\\\")):
            cells.append(body[start : match.start()])
            start = match.end()
            if match[0] != "&":
                yield cells
                cells = []
    yield [*cells, body[start:]]


def _parse_row(cells: list[str], width: int) -> _Row:
    ruled_columns: set[int] = set()
    position = 0
    while rule := _RULE.match(cells[0], position):
        ruled_columns.update(range(int(rule[1]) - 1, int(rule[2])) if rule[1] else range(width))
        position = rule.end()
    return _Row(ruled_columns, [cell.strip() for cell in (cells[0][position:], *cells[1:])])


def _render_row(row: _Row, columns: list[list[str]], ruled_below: Container[int]) -> str:
    html = []
    index = 0
    for cell in row.cells:
        width, classes = 1, columns[index] if index < len(columns) else []
        if multicolumn := _MULTICOLUMN.fullmatch(cell):
            width, classes, cell = (
                int(multicolumn[1]),
                next(iter(_parse_column_classes(multicolumn[2])), []),
                multicolumn[3],
            )
        above_class = "rule-above" if index in row.ruled_above else ""
        below_class = "rule-below" if index in ruled_below else ""
        class_names = " ".join(filter(None, [*classes, above_class, below_class]))
        html.append(f'<td class="{class_names}" colspan="{width}">{_render_cell(cell)}</td>')
        index += width
    return f"<tr>{''.join(html)}</tr>"


def _render_cell(cell: str) -> str:
    html = escape(_ESCAPED_SIGN.sub(r"\1", cell), quote=False)
    for _ in range(2):  # \underline{\textbf{…}}
        html = _STYLED.sub(lambda match: f"<{_STYLE_TAGS[match[1]]}>{match[2]}</{_STYLE_TAGS[match[1]]}>", html)
    return html
