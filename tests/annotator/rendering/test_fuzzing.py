import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotator.rendering import render_markdown, split_steps
from tests.annotator.rendering.html_parser import RenderedHTMLParser, remove_whitespace

pytestmark = pytest.mark.no_database
seeded_settings = settings(derandomize=True, max_examples=400, deadline=None, database=None)

TOKENS = [
    *"$${}|*_`\\<>&\"'#%-+=.:\t\n\n  75xQ中",
    *["$$", "\\(", "\\)", "\\[", "\\]", "\\$", "\\\\", "\\boxed{", "\\begin{align}", "\\end{align}"],
    *["[asy]", "[/asy]", "**", "```", "<script>", "<img", "&lt;", "-->"],
    *["\n\n", "\r\n", "\n- ", "\n   * ", "\n1. ", "\n2. ", "\nStep 2", "\n## ", "\n#### ", "```python\n", "\n```\n"],
    *["\n|-|-|\n", "\n|a|b|", "\n---\n", '" onclick="', ". Then "],
]
TABLE_TOKENS = [
    r"\begin{tabular}{c|c}",
    r"\end{tabular}",
    r"\hline",
    r"\multicolumn{2}{c}{",
    r"\textbf{",
    "\x00",
    "\x02",
]


def build_text_strategy(tokens):
    return st.lists(st.sampled_from(tokens), max_size=40).map("".join)


@seeded_settings
@given(build_text_strategy(TOKENS + TABLE_TOKENS * 4) | st.text())
def test_html_is_well_formed_and_contains_only_allowed_tags(text):
    assert not set(RenderedHTMLParser(render_markdown(text)).text) & set("\x00\x01\x02")


@seeded_settings
@given(build_text_strategy(TOKENS))
def test_only_markup_characters_are_removed(text):
    content = re.sub(r"\[/?asy\]|[-*#_:|`\\]", "", text)
    rendered_characters = iter(RenderedHTMLParser(render_markdown(text)).text)
    assert all(character in rendered_characters for character in remove_whitespace(content))


@seeded_settings
@given(build_text_strategy(TOKENS + TABLE_TOKENS) | st.text())
def test_steps_contain_entire_answer(text):
    steps = split_steps(text)
    assert remove_whitespace("".join(steps)) == remove_whitespace(text)
    assert all(step.strip() for step in steps)


@seeded_settings
@given(build_text_strategy(TOKENS))
def test_steps_do_not_split_math_expressions(text):
    assert [
        math for step in split_steps(text) for math in RenderedHTMLParser(render_markdown(step)).math
    ] == RenderedHTMLParser(render_markdown(text)).math
