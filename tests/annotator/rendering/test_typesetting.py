"""The rendered HTML with the real KaTeX in Chromium, under the site's Content Security Policy."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.contrib.staticfiles import finders

from annotator.rendering import render_markdown, split_steps
from tests.annotator.rendering.html_parser import RenderedHTMLParser, find_missing_content, remove_whitespace

pytestmark = pytest.mark.no_database

DOCUMENT = """<!doctype html><html lang="en"><title>Math</title>
<link rel="stylesheet" href="/vendor/katex/katex.min.css"><link rel="stylesheet" href="/css/math.css">
<script defer src="/vendor/katex/katex.min.js"></script>
<script defer src="/vendor/katex/mhchem.min.js"></script><script defer src="/js/math.js"></script>
<meta name="htmx-config" content='{"includeIndicatorCSS": false}'>
<script defer src="/vendor/htmx/htmx.min.js"></script>
<main><h1>Math</h1><div id="text"></div><div id="aside"></div></main>"""
SWAP_SCRIPT = """html => {
  text.innerHTML = html;
  text.dispatchEvent(new Event("htmx:after:settle", {bubbles: true}));
  return [...text.querySelectorAll(".math")].map(
    math => math.querySelector(".katex-html")?.textContent.replace(/[\\s\\u200b]/g, "") ?? null);
}"""


def fulfill_route(route):
    path = route.request.url.removeprefix("http://localhost/")
    if path:
        route.fulfill(path=finders.find(path))
    else:
        route.fulfill(
            body=DOCUMENT, content_type="text/html", headers={"Content-Security-Policy": "default-src 'self'"}
        )


@pytest.fixture(scope="module")
def browser_page(chromium):
    with chromium.new_context() as context:
        browser_page = context.new_page()
        browser_page.route("**/*", fulfill_route)
        browser_page.goto("http://localhost/")
        yield browser_page


def typeset_text(browser_page, text):
    """Render and swap in `text`. Return each expression's glyphs, or None for an expression left as source."""
    return browser_page.evaluate(SWAP_SCRIPT, f'<div class="prose">{render_markdown(text)}</div>')


def test_content_security_policy_allows_katex_output(browser_page):
    messages = []
    browser_page.on("console", lambda message: messages.append(message.text))
    glyphs = typeset_text(
        browser_page,
        r"$\vec{v}$ $\sqrt{2}$ $\boxed{1}$ $\cancel{x}$ $\overbrace{a}^b$ $\oiint$ $\pmb{x}$ $\fcolorbox{red}{red}{a}$"
        r"$$\begin{array}{c|c}1&2\\\hline 3&4\end{array}$$ \begin{eqnarray*}a&=&\mbox{b}\end{eqnarray*}",
    )
    assert len(glyphs) == 10
    assert None not in glyphs
    assert browser_page.locator(".math svg").first.evaluate("arrow => arrow.style.width") == "0.471em"
    assert messages == []


def test_htmx_swaps_are_typeset_synchronously(browser_page):
    html = f'{render_markdown("$a$")}<div id="aside" hx-swap-oob="true">{render_markdown("$b$")}</div>'
    count_script = """html => {
      htmx.swap({text: html, target: "#text", swap: "innerHTML settle:0", sourceElement: document.body});
      const count = document.querySelectorAll(".katex").length;
      aside.replaceChildren();
      return count;
    }"""
    assert browser_page.evaluate(count_script, html) == 2


def test_percent_sign_does_not_start_tex_comment(browser_page):
    assert typeset_text(browser_page, r"\(20% + 5\% = 25%\)") == ["20%+5%=25%"]


@pytest.mark.parametrize(
    "tex",
    [
        r"\frac{1}{",
        r"\nosuchcommand x",
        r"\href{/a}{b}",
        r"\includegraphics{a.png}",
        r"\htmlClass{a}{b}",
        r"\def\a{\a\a}\a",
        r"\def\a#1{\a{#1#1}}\a x",
        r"\begin{alignedat}{999999999}a\end{alignedat}",
        pytest.param("{" * 9000 + "}" * 9000, id="deep"),
        pytest.param("1+" * 10001, id="long"),
    ],
)
def test_invalid_or_unsafe_tex_is_shown_as_source(browser_page, tex):
    assert typeset_text(browser_page, rf"\({tex}\) $x$") == [None, "x"]
    assert browser_page.locator(".unparsed").text_content() == rf"\({tex}\)"


def test_dollar_sign_in_math_is_currency_only_before_amounts(browser_page):
    assert typeset_text(browser_page, r"\boxed{$14} \(\text{$2$ cats}\)") == ["$14", "2cats"]


@pytest.mark.parametrize(
    ("tex", "expected"),
    [
        (r"x \plus{} 1 \minus{} y \equal{} 3", "x+1−y=3"),
        (r"\pu{572 kJ}", "572kJ"),
        (r"\ce{Na + Cl}", "Na+Cl"),
        (r"\SI{286}{kJ/mol}", "286kJ/mol"),
        (r"\qty{3e5}{\kilo\meter\per\second\squared}", "3×105km/s2"),
        (r"\num{12}\si{\newton}\ang{30}", "12N30∘"),
        (r"\abs{x}\label{a}", "∣x∣"),
    ],
)
def test_package_commands_are_typeset(browser_page, tex, expected):
    assert typeset_text(browser_page, f"${tex}$") == [expected]


@pytest.mark.parametrize(("scheme", "is_text_dark"), [("light", True), ("dark", False)])
def test_colors_contrast_with_the_theme(browser_page, scheme, is_text_dark):
    typeset_text(
        browser_page, r"$\color{black}x$ $\textcolor{white}{x}$ $\colorbox{yellow}{$y$}$ $\colorbox{black}{y}$"
    )
    lightness_script = """scheme => {
      text.style.colorScheme = scheme;
      const lightness = ["color", "backgroundColor"].map(name => [...text.querySelectorAll(".katex-html [style]")]
        .filter(element => element.style[name])
        .map(element => Number(getComputedStyle(element)[name].match(/oklch.([0-9.]+)/)[1])));
      text.style.colorScheme = "";
      return lightness;
    }"""
    text_lightness, background_lightness = browser_page.evaluate(lightness_script, scheme)
    assert [value < 0.5 for value in text_lightness] == [is_text_dark] * 2
    assert [value > 0.5 for value in background_lightness] == [is_text_dark] * 2


def test_column_arithmetic_is_typeset(browser_page):
    tex = r"\renewcommand{\arraystretch}{1.5}\begin{array}{@{}c@{\;}c}&6\\+&7\\\cline{1-2}1&3\end{array}"
    assert sorted(typeset_text(browser_page, f"$${tex}$$")[0]) == sorted("6+713")


def test_macros_are_scoped_to_their_expression(browser_page):
    assert typeset_text(browser_page, r"$\gdef\pi{3}\pi$ $\pi$") == ["3", "π"]


def test_only_scrollable_elements_are_focusable_and_axe_passes(browser_page):
    wide_tex = r"\frac{" + "x+" * 200 + "1}{2}"
    table = "| |b|\n|-|-|\n|1|" + "2" * 400 + "|"
    figure = "dot(A);\n" * 50
    typeset_text(
        browser_page, f"1. Add $$x$$\n   - Then $${wide_tex}$$\n\n${wide_tex}$\n\n[asy]{figure}[/asy]\n\n{table}"
    )
    browser_page.wait_for_function("() => document.querySelectorAll('[tabindex]').length === 4")
    assert browser_page.locator(".math math").count() == 3
    assert Axe().run(browser_page).response["violations"] == []


RAW_TEX = re.compile(
    r"\\[()\[\]]|\\begin\{|\\boxed|\$\$(?!\$?\d)|\$[^$\n]*\\[a-zA-Z]{2}|\$[^$\s\d<«][^$\s]*\$(?![\d<«])"
)
MATH_OR_CODE_ELEMENT = re.compile(r'<span class="math.*?</span>|<code>.*?</code>', re.DOTALL)
DOLLAR_MATH = re.compile(r'data-tex="([^"]*)">\$')
WORDS_IN_TEX = re.compile(r"\\(?:text\w*|mbox|mathrm|operatorname)\s*\{[^}]*\}|\\(?:begin|end)\{.*?\}|\\[a-zA-Z]+")
CURRENCY_OR_PROSE = re.compile(r"[a-z]{3} [a-z]{2}|^\d[\d,.]* [a-z]{3}|^\d.*[=+*/-]\s*$")
INVISIBLE_TEX = re.compile(
    r"\\begin\{array\}\s*\{(?:[^{}]|\{.*?\})*\}|\{\\arraystretch\}\{.*?\}"
    r"|\\(?:begin|end|cline|[hv]?phantom|[hv]space|color|textcolor)\{.*?\}|\\\\\[.*?\]|\\[a-zA-Z]+"
)


def find_missing_glyphs(tex, glyphs):
    """Return the letters and digits that occur more often in `tex` than in `glyphs`."""
    source_characters = re.findall(
        "[A-Za-z0-9]", INVISIBLE_TEX.sub("", tex.replace("\\\\", "\\\\ ").replace("\\\\ [", "\\\\["))
    )
    return {
        character for character in source_characters if source_characters.count(character) > glyphs.count(character)
    }


def test_reference_corpus_renders_below_error_threshold(browser_page, corpus):
    pages = {text: render_markdown(text) for text in corpus}
    expressions = sorted(
        {match for html in pages.values() for match in re.findall(r'<span class="math.*?</span>', html, re.S)}
    )
    glyphs_by_element = {}
    for start in range(0, len(expressions), 500):
        chunk = expressions[start : start + 500]
        glyphs_by_element.update(
            zip(chunk, browser_page.evaluate(SWAP_SCRIPT, f"<div hidden>{''.join(chunk)}</div>"), strict=True)
        )
    for element, glyphs in glyphs_by_element.items():
        assert glyphs is None or not find_missing_glyphs(RenderedHTMLParser(element).math[0]["tex"], glyphs), element

    failures = {"parse error": set(), "raw TeX": set(), "swallowed currency": set()}
    for text, html in pages.items():
        page, steps = RenderedHTMLParser(html), split_steps(text)
        assert not find_missing_content(text, page.text), text
        assert remove_whitespace("".join(steps)) == remove_whitespace(text)
        assert RenderedHTMLParser("".join(map(render_markdown, steps))).math == page.math, text
        if any(glyphs_by_element.get(element, "") is None for element in MATH_OR_CODE_ELEMENT.findall(html)):
            failures["parse error"].add(text)
        if RAW_TEX.search(RenderedHTMLParser(MATH_OR_CODE_ELEMENT.sub(" ", html)).text):
            failures["raw TeX"].add(text)
        if any(CURRENCY_OR_PROSE.search(WORDS_IN_TEX.sub("X", tex)) for tex in DOLLAR_MATH.findall(html)):
            failures["swallowed currency"].add(text)
    failure_count = len(set.union(*failures.values()))
    print(
        f"{failure_count} of {len(corpus)} texts, {len(glyphs_by_element)} expressions:",
        {k: len(v) for k, v in failures.items()},
    )
    assert failure_count / len(corpus) < 0.005
