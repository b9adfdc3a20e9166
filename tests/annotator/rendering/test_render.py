import json

import pytest

from annotator.rendering import render_markdown
from annotator.templatetags.math_text import typeset_math
from tests.annotator.rendering.html_parser import RenderedHTMLParser


def test_reference_cases_render_expected_math(reference_directory):
    for line in (reference_directory / "data/cases/math_spans.jsonl").read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        page = RenderedHTMLParser(render_markdown(case["text"]))
        assert page.math == case["math"], case["name"]
        assert case.get("must_show", "") in page.text, case["name"]


@pytest.mark.parametrize(
    "text",
    [
        "Hats are $4 and caps $6.",
        "She gets $12 x 5 =$<<12*5=60>>60.",
        "He pays 2*$3=$«2*3=6»6.",
        "He has 5$ + 3$ = 8$.",
        "He has 5$+3$.",
        "Together $a+$b.",
        "It is $5 each (in US$).",
        "Either $$4 or $$5.",
        "2**3 + 4**2 and x**n + y**n and a ** b ** c",
        "a*b*c, a_1 + b_1, __x__ and ~~y~~",
        "p<q and r>s &amp; <b>t</b>",
        "> 5",
        "+ 12",
        "# of pears = 3\nand more",
        "Sum\n#### 72\nThe answer is 72",
        "  31\n+ 12\n----\n  43",
        "x\n===",
        "|x| = 2\n|y| = 3",
        "[a](b), ![c](d), <http://example.org> and http://example.org",
        r"\{1, 2\} \\ \* \_",
        "the years `02-`03",
        r"cut off at \(\frac{1}{",
        "an [asy] tag alone",
        "The table lists cost ($) and profit ($).",
        "Price [$] and item_1 [$]",
        "Rent ($/month) and tax ($/year)",
        "Sales (in $m) and costs (in $m)",
        'Write "$" before and "$" after.',
        "单价（$）和总价（$）",
        "US$/kg or AU$/kg",
        "R$ 5 e R$ 10",
        "A costs $5, B costs 6$.",
        "| $ | 5 | $ |",
        "花了$5，剩下$x",
        "*a* and _b_",
    ],
)
def test_plain_text_is_rendered_verbatim(text):
    page = RenderedHTMLParser(render_markdown(text))
    assert (page.text, page.math) == (text, [])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "$$\n\\frac{1}{2}\n\n= 0.5\n$$\n\nSo that is half.\n\n$$\nx\n$$",
            [("\\frac{1}{2}\n\n= 0.5", True), ("x", True)],
        ),
        ("$$ x^2\n\nThen we have\n\n$$y$$", [("y", True)]),
        ("> \\[\n> x^2 = 4\n> \\]", [("x^2 = 4", True)]),
        ("> > So $$a\n> > > b$$", [("a\n> b", True)]),
        ("\\[a\n> b\\]", [("a\n> b", True)]),
        (r"$x \text{ if $x \ge 0$}$ or $y$", [(r"x \text{ if $x \ge 0$}", False), ("y", False)]),
        (r"\(x \mbox{ if \(y\)}\)", [(r"x \mbox{ if \(y\)}", False)]),
        (r"\textbf{Find $x$} and $y$", [("x", False), ("y", False)]),
        ("一共是$36元$。", [("36元", False)]),
        ("($x$) and $]0,1[$", [("x", False), ("]0,1[", False)]),
        ("$a$$b$", [("a", False), ("b", False)]),
        ("$$a$$$$b$$", [("a", True), ("b", True)]),
        (r"3$\times$4", [(r"\times", False)]),
        ("the $y-$axis", [("y-", False)]),
        (r"so $\frac12 $.", [(r"\frac12", False)]),
        (r"\(a\ \)", [("a\\ ", False)]),
        (r"\boxed{\{1\}} and \boxed{2", [(r"\boxed{\{1\}}", False)]),
        (r"$\begin{align*}a\end{align*}$", [(r"\begin{align*}a\end{align*}", True)]),
        (r"A = \begin{pmatrix}1\end{pmatrix}", [(r"\begin{pmatrix}1\end{pmatrix}", False)]),
        (r"\begin{proof}$x$\end{proof}", [("x", False)]),
        ("stray $$ here\n\nthen $$x$$", [("x", True)]),
        ("`$a$` and $b$", [("b", False)]),
        ('$"><i a="$', [('"><i a="', False)]),
    ],
)
def test_math_spans_are_detected(text, expected):
    assert [(math["tex"], math["display"]) for math in RenderedHTMLParser(render_markdown(text)).math] == expected


def test_escaped_symbols_are_unescaped():
    assert RenderedHTMLParser(render_markdown(r"\$5 is 10\%")).text == "$5 is 10%"


def test_control_characters_are_made_visible():
    assert RenderedHTMLParser(render_markdown("\frac{1}{2} \x00\r\nx")).text == "␌rac{1}{2} ␀\nx"


def test_bold_and_headings_are_rendered():
    assert render_markdown("## Plan\n**Total:** 答案是**24**元") == (
        '<div class="heading">Plan</div><p><strong>Total:</strong> 答案是<strong>24</strong>元</p>'
    )


def test_lists_keep_their_numbers_and_nest():
    html = render_markdown("3. Add\n   - First part\n7) Stop\n7) Again")
    assert RenderedHTMLParser(html).text == "3. Add• First part7) Stop7) Again"
    assert html.index("</ul>") < html.index("</ol>")


def test_minus_sign_is_not_parsed_as_bullet():
    assert RenderedHTMLParser(render_markdown("10 pears\n- 3 pears\n* 2")).text == "10 pears- 3 pears* 2"


@pytest.mark.parametrize(
    "text",
    [
        "Profit = 500\n- Cost of 300\n- Tax of 20\n= 180",
        "Revenue\n- Cost\n= Profit",
        "Changes:\n- Rent of 300\n+ Salary of 500",
        "$x^2$\n- $y^2$",
        "- $x$ + 3",
        "Area = Length\n* Width",
        "收入 500\n\n- 成本 300",
    ],
)
def test_operator_in_a_calculation_over_several_lines_is_not_a_bullet(text):
    assert "•" not in render_markdown(text)


def test_list_after_an_introduction_has_bullets():
    assert render_markdown("She has 2 costs:\n- Rent of 300\n- Tax of 20\n\n---\nDone").count("•") == 2


ANCHOR = '<a href="{}" target="_blank" rel="noopener noreferrer">{}</a>'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("*one* _two_ ***three***", "<p><em>one</em> <em>two</em> <strong><em>three</em></strong></p>"),
        ("*a **b** c*", "<p><em>a <strong>b</strong> c</em></p>"),
        ("[*A*](https://a.org/_b_?c&d)", f"<p>{ANCHOR.format('https://a.org/_b_?c&amp;d', '<em>A</em>')}</p>"),
        ("(https://a.org/b_(c)).", f"<p>({ANCHOR.format('https://a.org/b_(c)', 'https://a.org/b_(c)')}).</p>"),
        ("[item](/items/3/)", f"<p>{ANCHOR.format('/items/3/', 'item')}</p>"),
        ("> One\n> > Two\n\nEnd", "<blockquote><p>One</p><blockquote><p>Two</p></blockquote></blockquote><p>End</p>"),
        ("*see $a*b*c$ here*", '<p><em>see <span class="math" data-tex="a*b*c">$a*b*c$</span> here</em></p>'),
    ],
)
def test_document_has_links_italics_and_quotes(text, expected):
    assert render_markdown(text, is_document=True) == expected


@pytest.mark.parametrize(
    "text",
    ["2*3*4, a * b * c, (a)*b*(c), a_1 + b_1", "> 5", "[a](javascript:b) [c](data:d) [e](//f) [g](/\\h) [0,1](x)"],
)
def test_document_keeps_arithmetic_and_unsafe_links_as_written(text):
    assert RenderedHTMLParser(render_markdown(text, is_document=True)).text == text


def test_pipe_table_drops_no_cell():
    html = render_markdown("| n | f |\n|---|--:|\n| 1 | $|x|$ |\n| 2 | |y| |")
    assert html.count("<tr>") == 2
    assert RenderedHTMLParser(html).math == [{"tex": "|x|", "display": False}]
    assert html.endswith("<p>| 2 | |y| |</p>")


@pytest.mark.parametrize("wrapper", ["{}", "$${}$$", r"\[{}\]"])
def test_tabular_is_rendered_as_table(wrapper):
    table = r"\begin{tabular}[t]{c|r}\multicolumn{2}{c}{\textbf{A \& B}}\\\hline $x$ & \$5\\[2pt]\hline\end{tabular}"
    assert render_markdown(wrapper.format(table)) == (
        '<div class="table-frame"><table class="tabular">'
        '<tr><td class="align-center" colspan="2"><strong>A &amp; B</strong></td></tr>'
        '<tr><td class="align-center rule-right rule-above rule-below" colspan="1">'
        '<span class="math" data-tex="x">$x$</span></td>'
        '<td class="align-right rule-above rule-below" colspan="1">$5</td></tr></table></div>'
    )


def test_unsupported_tabular_is_rendered_as_source():
    table = r"\begin{tabular}{*{2}{c}} 1 & 2 \end{tabular}"
    assert RenderedHTMLParser(render_markdown(table)).text == f"Table source (TeX){table}"


def test_figure_is_labelled_source():
    assert (
        RenderedHTMLParser(render_markdown('[asy]\nlabel("$A$");\n[/asy]')).text
        == 'Figure source (Asymptote)label("$A$");'
    )


@pytest.mark.parametrize("closing_fence", ["\n```\n", "```\n", "\n"])
def test_code_and_output_blocks_are_rendered(closing_fence):
    html = render_markdown(f"Run:```python\nif a<b:\n    print(2**3){closing_fence}```output\n8")
    assert "<code>if a&lt;b:\n    print(2**3)</code>" in html
    assert '<div class="listing-label">output</div><pre><code>8</code>' in html


def test_template_filter_escapes_and_wraps_value():
    assert typeset_math("<b>") == '<div class="prose"><p>&lt;b&gt;</p></div>'
    assert typeset_math(None) == '<div class="prose"></div>'
    assert typeset_math(0) == '<div class="prose"><p>0</p></div>'
