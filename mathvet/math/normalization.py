"""Rewrites a value to one spelling of TeX, without changing what it denotes."""

import re

_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺ⁿ", "0123456789-+n")
_VULGAR_FRACTIONS = {"½": "12", "⅓": "13", "⅔": "23", "¼": "14", "¾": "34", "⅕": "15", "⅙": "16", "⅛": "18"}
_CHARACTERS = str.maketrans(
    dict(zip("−–－＋＝，；：（）％０１２３４５６７８９", "---+=,;:()%0123456789", strict=True))
    | {character: rf"\frac{{{digits[0]}}}{{{digits[1]}}}" for character, digits in _VULGAR_FRACTIONS.items()}
)
_COMMANDS = {
    **{"π": "pi", "×": "cdot", "·": "cdot", "⋅": "cdot", "÷": "div", "±": "pm", "∓": "mp", "∞": "infty", "∪": "cup"},
    **{"≤": "le", "<=": "le", "≥": "ge", ">=": "ge", "≠": "ne", "∈": "in", "≈": "approx", "≃": "approx", "√": "sqrt"},
    **{"α": "alpha", "β": "beta", "θ": "theta", "λ": "lambda", "ω": "omega", "∅": "emptyset", r"\times": "cdot"},
    **{r"\leqslant": "le", r"\geqslant": "ge", r"\leq": "le", r"\geq": "ge", r"\neq": "ne", r"\simeq": "approx"},
    **{r"\dfrac": "frac", r"\tfrac": "frac", r"\cfrac": "frac", r"\dbinom": "binom", r"\tbinom": "binom"},
    **{r"\varnothing": "emptyset", r"\varphi": "phi", r"\varepsilon": "epsilon", r"\doteq": "approx"},
}
_COMMAND = re.compile("|".join(re.escape(name) + "(?![a-z])" * name.startswith("\\") for name in _COMMANDS))
_VECTOR = re.compile(r"\\(?:vec|hat|overrightarrow|mathbf|boldsymbol) ?\{?[A-Za-z]")
_GROUP = r"\{((?:[^{}]|\{[^{}]*\})*)\}"
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<=\d)(?:\{,\}|,\\! ?|\\,)(?=\d{3}(?!\d))", ""),
        (r"\{,\}", ","),
        (r"^\\?\$ ?(-?[\d.,]*\d)\.?$", r"\1 dollars"),
        (r"^€ ?(-?[\d.,]*\d)\.?$", r"\1 euros"),
        (r"^£ ?(-?[\d.,]*\d)\.?$", r"\1 sterling"),
        (r"^¥ ?(-?[\d.,]*\d)\.?$", r"\1 yuan"),
        (r"\\[()\[\]](?<!\\\\.)|\\?[$€£¥]|\\!(?<!\\\\.)|\\(?:left|right|[bB]igg?[lr]?|displaystyle)(?![a-z])", ""),
        (r"\\[,;: ](?<!\\\\.)|\\q?quad|~", " "),
        (r"^[\s*`\"“:]+|[\s*`\"”。,;]+$|!{3,}$", ""),
        (r"(?<!\.)[.\s*]*\.(?<!\.\.)$", ""),
        (r"(?<=[\w)])\*\*(?=[\w(-])", "^"),
        (r"^(?:=|\\approx) ?", ""),
        (r"(?<![\\A-Za-z])(sqrt|pi|sin|cos|tan|log|ln|exp)(?![A-Za-z])", r"\\\1"),
        (r"(?<![\\A-Za-z])inf(?:inity)?\b", r"\\infty"),
        (r"\\(?:text(?:bf|it|rm|normal)?|mbox|mathrm|rm) *\{", r"\\text{"),
        (r"\\(?:mathbf|boldsymbol) ?\{(\d) (\d) ?(\d?) ?(\d?)\}", r"\1\2\3\4"),
        (r"\\(?:mathbf|boldsymbol) ?\{([^{}a-z]*)\}", r"\1"),
        (r"\\text\{ *\}", " "),
        (r"(?<=\d)(?:\^\{\\text\{(?:st|nd|rd|th)\}\}|\^\{(?:st|nd|rd|th)\})$", ""),
        (r"\\text\{([ei])\}", r"\1"),
        (r"\\text\{ *(,|,? ?or|,? ?and|或|和) *\}", r" \1 "),
        (r"\\text\{ *(\(?[A-J]\)|[-\d.,/]+) *\}", r"\1 "),
        (rf"^\\(?:text|boxed){_GROUP}$", r"\1"),
        (r"\^ ?(?:\\circ|\{ ?\\circ ?\})|\\degree|(?<=\d) ?(?:degrees?\b|\\text\{ ?degrees?\}|度$)", "°"),
        (r" ?(?:\\text\{ ?(?:percent|\\?%)\}|\bpercent\b|\\?%)", r"\\%"),
        (r"\\frac *(\d|\\pi|[a-z]\b)", r"\\frac{\1}"),
        (rf"\\frac *{_GROUP} *(\d|\\pi|[a-z])", r"\\frac{\1}{\2}"),
        (r"\\sqrt *(\[\d\])? *(\d+(?:\.\d+)?|[A-Za-z])", r"\\sqrt\1{\2}"),
        (r"(?<!\\frac)\{([^{}]+)\\choose([^{}]+)\}", r"\\binom{\1}{\2}"),
        (r"\\[lr]?vert(?![a-z])", "|"),
        (r"\\lt(?![a-z])", "<"),
        (r"\\gt(?![a-z])", ">"),
        (r"\\mathbb ?\{R\}", r"(-\\infty,\\infty)"),
        (r"(?<=\d) ?x ?(?=10\^)", r"\\cdot "),
        (r"^\s*(-?[\d.]+) ?(?:\\cdot|\*) *10\^(?:\{ ?([-+]?\d{1,3}) ?\}|([-+]?\d{1,3}))(?= *$| *\\text)", r"\1e\2\3"),
        (r"(?<![\w.^/}])(\d+) (\d+)/(\d+)", r"\1\\frac{\2}{\3}"),
        (r"^\s*(-?) *\\frac *\{ *(\d+) *\} *\{ *([1-9]\d*) *\}\s*$", r"\1\2/\3"),
        (r"^- (?=\d)", "-"),
    ]
]


def normalize_characters(text: str) -> str:
    """Normalize whitespace, minus signs and full-width characters, and join digit groups such as 1 900."""
    text = " ".join(text.split()).translate(_CHARACTERS)
    return re.sub(r"(?<![\w.^])\d{1,3}(?: \d{3})++(?![\d/])", lambda number: number[0].replace(" ", ""), text)


def normalize_value(value: str) -> str:
    if not re.search(r"(?<!\\)\\[a-z]", value):  # TeX that was escaped once too often.
        value = re.sub(r"\\\\(?=[a-z]{2})", r"\\", value)
    if _VECTOR.search(value):  # A cross product is not a dot product.
        value = re.sub(r"×|\\times(?![a-z])", r"\\wedge ", value)
    value = _COMMAND.sub(lambda name: f"\\{_COMMANDS[name[0]]} ", normalize_characters(value))
    value = re.sub("[⁰¹²³⁴-⁹⁻⁺ⁿ]+", lambda exponent: f"^{{{exponent[0].translate(_SUPERSCRIPTS)}}}", value)
    for pattern, replacement in _REWRITES:
        value = pattern.sub(replacement, value)
    return " ".join(value.split())
