"""Parse rendered HTML independently of the renderer, to check that it is safe and complete."""

import re
from html.parser import HTMLParser

ALLOWED_TAGS = {
    "p",
    "div",
    "span",
    "strong",
    "em",
    "u",
    "code",
    "pre",
    "ol",
    "ul",
    "li",
    "hr",
    "table",
    "tr",
    "th",
    "td",
}
ALLOWED_ATTRIBUTES = {"class", "data-tex", "colspan"}
# Markup that the rendered text may omit. All other source characters must appear, in order.
MARKUP = re.compile(r"\*\*|`+|\[/?asy\]|\\(?=[$%|])|^[ \t]*(?:#{1,6} |[-*] |[-*_]{3,}\s*$)", re.MULTILINE)
TABLE_RULE = re.compile(r"^(?=.*\|)(?=.*-)[-:| \t]+$", re.MULTILINE)
TABULAR = re.compile(r"(?:\$|\\[\[(])*\s*\\begin\{tabular\}.*?\\end\{tabular\}\s*(?:\$|\\[\])])*", re.DOTALL)
TABULAR_MARKUP = re.compile(
    r"\\begin\{tabular\}(?:\[.\])?\{.*?\}|\\end\{tabular\}|\\multicolumn\{\d+\}\{.*?\}"
    r"|\\(?:hline|textbf|underline)|[\\&{}$\[\]()]"
)


class RenderedHTMLParser(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.text = ""
        self.math = []
        self.open_tags = []
        self.feed(html)
        self.close()
        assert not self.open_tags

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        assert tag in ALLOWED_TAGS
        assert set(attributes) <= ALLOWED_ATTRIBUTES
        if tag != "hr":
            self.open_tags.append(tag)
        if "data-tex" in attributes:
            self.math.append({"tex": attributes["data-tex"], "display": "display" in attributes["class"]})

    def handle_endtag(self, tag):
        assert self.open_tags.pop() == tag

    def handle_data(self, data):
        self.text += data


def remove_whitespace(text):
    return "".join(text.split())


def find_missing_content(source, rendered_text):
    """Return the content of `source` from the first character missing in `rendered_text`, or "" if none is missing."""
    source = TABULAR.sub(lambda table: TABULAR_MARKUP.sub(" ", table[0]), source)
    source, table_count = TABLE_RULE.subn("", source)
    content = remove_whitespace(MARKUP.sub("", source))
    if table_count:
        content = content.replace("|", "")
    remaining = iter(rendered_text)
    return next((content[index:] for index, character in enumerate(content) if character not in remaining), "")
