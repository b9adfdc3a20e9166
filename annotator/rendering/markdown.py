"""Renders the subset of Markdown that cannot alter a calculation: bold, headings, lists, tables, code, line breaks.

CommonMark would renumber lists, drop surplus table cells and backslashes, and parse `*`, `_`, `+`, `>` and `#### 72` as
markup. Text that matches no rule here is displayed verbatim.
"""

import re
from dataclasses import dataclass, field
from html import escape
from textwrap import dedent

from annotator.rendering.documents import render_links_and_italics
from annotator.rendering.inline import render_inline_span, render_text
from annotator.rendering.masking import (
    BLOCK_PLACEHOLDER,
    DISPLAY_PLACEHOLDER,
    INLINE_PLACEHOLDER,
    mask_spans,
    normalize_newlines,
    replace_control_characters,
    unmask_spans,
)
from annotator.rendering.spans import Span, SpanKind, find_spans
from annotator.rendering.tabular import ALIGNMENTS, render_table, render_tabular
from mathvet.translation import gettext as _

MAX_LIST_DEPTH = 8
MAX_QUOTE_DEPTH = 4
# Matches neither "# of apples = 5" nor GSM8K's final line "#### 72".
HEADING = re.compile(r"(?:#(?= ++[^a-z\d=])|#{2,3}|#{4,6}(?= ++(?:[^\W\d]|\*\*|\d++[.)] ))) ++(?=\S)")
LIST_MARKER = re.compile(r"([-*•]|\d{1,3}[.)]) ++(?=\S)")
DIVIDER = re.compile(r"-{3,}|\*{3,}|_{3,}")
_UNAMBIGUOUS_LIST_ITEM = re.compile(
    rf"\*\*|[{INLINE_PLACEHOLDER}{DISPLAY_PLACEHOLDER}](?! *[-+−*×/÷=<>≤≥])"
    r"|[\u4e00-\u9fff]|[A-Z](?:[a-z]| [a-z]{3})|[a-z]{3,}+ [a-z]{2}"
)
_OPERAND = re.compile(rf"[\d={INLINE_PLACEHOLDER}{DISPLAY_PLACEHOLDER}]")
_OPERATOR_LINE = re.compile(r"[=+×÷/−≈]|[-_]{2}")
_QUOTE_MARKER = re.compile(r">(?! ?(?:=|-?\d++(?![.)] ))) ?")  # Not "> 5" or ">= x".
_TABLE_RULE = re.compile(r":?-++:?")
_CELL_SEPARATOR = re.compile(r"(?<!\\)\|")


@dataclass
class _BlockNode:
    """A list item or the document root. `parts` holds HTML and nested lists; `lines` holds the current paragraph."""

    marker: str = ""
    indent: int = -1
    text_indent: int = 0
    is_unambiguous: bool = False
    is_in_calculation: bool = False
    parts: list[str | list[_BlockNode]] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)

    def end_paragraph(self) -> None:
        if self.lines:
            self.parts.append(
                BLOCK_PLACEHOLDER.join(map(_render_paragraph, "\n".join(self.lines).split(BLOCK_PLACEHOLDER)))
            )
            self.lines = []

    def add_html(self, html: str) -> None:
        self.end_paragraph()
        self.parts.append(html)

    def add_item(self, item: _BlockNode) -> None:
        self.end_paragraph()
        last_part = self.parts[-1] if self.parts else None
        if isinstance(last_part, list) and last_part[0].marker[-1] == item.marker[-1]:
            last_part.append(item)
        else:
            self.parts.append([item])

    def to_html(self) -> str:
        self.end_paragraph()
        return "".join(part if isinstance(part, str) else _render_list(part) for part in self.parts)


def render_markdown(text: str, *, is_document: bool = False) -> str:
    """Return safe HTML for `text`, to be put in an element of class `prose`. With `is_document`, which is for text
    that was written as Markdown and is not under review, also render links, italics and quotes.
    """
    text = replace_control_characters(normalize_newlines(text))
    spans = find_spans(text)
    lines = mask_spans(text, spans).expandtabs(4).split("\n")
    html = _parse_blocks(lines, MAX_QUOTE_DEPTH if is_document else 0).to_html()
    if is_document:
        html = render_links_and_italics(html)
    return unmask_spans(html, (_render_span(span, text) for span in spans))


def _parse_blocks(lines: list[str], max_quote_depth: int) -> _BlockNode:
    open_items = [_BlockNode()]
    line_index = 0
    previous_content = ""
    while line_index < len(lines):
        line = lines[line_index].rstrip()
        content = line.lstrip(" ")
        indent = len(line) - len(content)
        after_blank = line_index == 0 or not lines[line_index - 1].strip()
        if _OPERATOR_LINE.match(content) and not (after_blank and DIVIDER.fullmatch(content)):
            open_items[-1].is_in_calculation = True
        while content and indent <= open_items[-1].indent:
            open_items.pop()
        parent = open_items[-1]
        if not content:
            parent.end_paragraph()
        elif max_quote_depth and _QUOTE_MARKER.match(content):
            quoted_lines = []
            while line_index < len(lines) and (quote := _QUOTE_MARKER.match(lines[line_index].lstrip(" "))):
                quoted_lines.append(quote.string[quote.end() :])
                line_index += 1
            parent.add_html(f"<blockquote>{_parse_blocks(quoted_lines, max_quote_depth - 1).to_html()}</blockquote>")
            continue
        elif rows := parse_table_rows(lines, line_index):
            parent.add_html(_render_pipe_table(rows))
            line_index += len(rows) - 1
        # Directly below text, it is the rule of a column addition.
        elif after_blank and DIVIDER.fullmatch(content):
            parent.add_html("<hr>")
        elif (heading := HEADING.match(content)) and line_index < len(lines) - 1:
            parent.add_html(f'<div class="heading">{render_text(content[heading.end() :])}</div>')
        elif (marker := LIST_MARKER.match(content)) and len(open_items) <= MAX_LIST_DEPTH:
            first_line = content[marker.end() :]
            is_unambiguous = bool(_UNAMBIGUOUS_LIST_ITEM.match(first_line))
            open_items.append(_BlockNode(marker[1], indent, indent + marker.end(), is_unambiguous, lines=[first_line]))
            parent.add_item(open_items[-1])
            is_first_item = parent.parts[-1][0] is open_items[-1]
            open_items[-1].is_in_calculation = is_first_item and _is_open_calculation(previous_content)
        else:
            parent.lines.append(line[min(indent, parent.text_indent) :])
        previous_content = content or previous_content
        line_index += 1
    return open_items[0]


def _is_open_calculation(line: str) -> bool:
    """Return whether a `-` or `*` at the start of the line after `line` can be an operator."""
    is_title = HEADING.match(line) or (line.startswith("**") and line.endswith("**") and "=" not in line)
    if is_title or line.rstrip("*").endswith((*":：.。?？!", " that")):
        return False
    marker = LIST_MARKER.match(line)
    return bool(_OPERAND.search(line, marker.end() if marker else 0))


def _render_paragraph(masked: str) -> str:
    first_segment, *remaining_segments = masked.split(DISPLAY_PLACEHOLDER)
    # Display math breaks the line by itself.
    masked = DISPLAY_PLACEHOLDER.join(
        [first_segment.rstrip(), *(segment.strip() for segment in remaining_segments)]
    ).lstrip("\n")
    return f"<p>{render_text(masked)}</p>" if masked else ""


def _render_list(items: list[_BlockNode]) -> str:
    """Render `items` with their markers as text. A `-` or `*` becomes a bullet only if the list cannot be a sum or a
    product.
    """
    tag = "ol" if items[0].marker[0].isdigit() else "ul"
    is_list = any(item.is_unambiguous for item in items) and not any(item.is_in_calculation for item in items)
    bullet = "•" if tag == "ul" and is_list else ""
    html = (
        f'<li><span class="marker">{bullet or item.marker}</span> <div>{item.to_html()}</div></li>' for item in items
    )
    return f"<{tag}>{''.join(html)}</{tag}>"


def parse_table_rows(lines: list[str], start: int) -> list[list[str]]:
    """Return the rows of the pipe table at `lines[start]`, or []. The table ends before the first row with a different
    cell count.
    """
    if "|" not in lines[start] or start + 1 == len(lines) or "|" not in lines[start + 1]:
        return []
    rows = [_split_cells(lines[start]), _split_cells(lines[start + 1])]
    if len(rows[0]) != len(rows[1]) or not all(map(_TABLE_RULE.fullmatch, rows[1])):
        return []
    for line_index in range(start + 2, len(lines)):
        if "|" not in lines[line_index] or len(cells := _split_cells(lines[line_index])) != len(rows[0]):
            break
        rows.append(cells)
    return rows


def _split_cells(line: str) -> list[str]:
    cells = _CELL_SEPARATOR.split(line.strip().removeprefix("|"))
    return [cell.strip().replace(r"\|", "|") for cell in (cells if cells[-1] else cells[:-1] or cells)]


def _render_pipe_table(rows: list[list[str]]) -> str:
    header, rules, *body = rows
    classes = [ALIGNMENTS["c" if rule[0] == ":" else "r"] if rule[-1] == ":" else "" for rule in rules]

    def render_row(cells: list[str], tag: str) -> str:
        tags = (tag if cell else "td" for cell in cells)
        html = (
            f'<{cell_tag} class="{css_class}">{render_text(cell)}</{cell_tag}>'
            for cell_tag, css_class, cell in zip(tags, classes, cells, strict=True)
        )
        return f"<tr>{''.join(html)}</tr>"

    return render_table(render_row(header, "th") + "".join(render_row(cells, "td") for cells in body), "piped")


def _render_span(span: Span, text: str) -> str:
    match span.kind:
        case SpanKind.CODE_BLOCK:
            return _render_listing(span.body, span.language, "output" if span.language == "output" else "code")
        case SpanKind.FIGURE:
            return _render_listing(span.body, _("Figure source (Asymptote)"), "figure")
        case SpanKind.TABULAR:
            return render_tabular(span.body) or _render_listing(span.body, _("Table source (TeX)"), "figure")
        case _:
            return render_inline_span(span, text)


def _render_listing(source: str, label: str, style: str) -> str:
    caption = f'<div class="listing-label">{escape(label)}</div>' if label else ""
    code = escape(dedent(source).strip("\n").rstrip())
    return f'<div class="listing listing-{style}">{caption}<pre><code>{code}</code></pre></div>'
