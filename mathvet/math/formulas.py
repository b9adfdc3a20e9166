"""Encodes a scalar formula for the math worker.

math-verify's parser ignores letter case and primes, rounds decimals, reads `2(3)` as a mixed number and `\\gamma` as a
constant. It therefore receives only the operators: each number and variable is replaced by a placeholder `v_{index}`.
"""

import re
from dataclasses import dataclass, field
from fractions import Fraction

from mathvet.math.numerals import get_relative_rounding_error
from mathvet.math.structures import find_closing_bracket

_FUNCTIONS = "sinh|cosh|tanh|arcsin|arccos|arctan|sin|cos|tan|cot|sec|csc|ln|log|exp|max|min"
_LETTER = (
    r"(?:[A-Za-z]|\\(?:alpha|beta|[gG]amma|[dD]elta|epsilon|zeta|eta|[tT]heta|kappa|[lL]ambda|mu|nu|xi|rho|[sS]igma"
    r"|tau|[pP]hi|chi|[pP]si|[oO]mega|hbar|ell)(?![a-z]))"
)
_SUBSCRIPT = r"_(?:\{(?:[^{}]|\{[^{}]*\})*\}|\d+|\\?[A-Za-z])"
VARIABLE_PATTERN = rf"(?:\\(?:vec|hat|bar|dot|ddot|tilde|mathbf) ?\{{{_LETTER}\}}|{_LETTER})'*+(?:{_SUBSCRIPT})?+'*+"
_TOKEN = re.compile(
    r"(?P<mixed>(?<![\^_])(\d+) ?\\frac ?\{(\d+)\} ?\{([1-9]\d*)\})"
    r"|(?P<repeating>(\d*)\.(\d*)\\(?:overline|bar) ?\{(\d+)\})"
    r"|(?P<number>(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3}(?!\d))?°?)"
    rf"|(?P<function>\\(?:{_FUNCTIONS})(?![a-z])(?:\^(?:\d|\{{-?\d\}}))?)"
    rf"|(?P<call>f'*\([^()]*\)|{VARIABLE_PATTERN}\((?:\w+|[^()]*,[^()]*)\)|[CAP]{_SUBSCRIPT}\^(?:\w|\{{\w+\}}))"
    rf"|(?P<variable>{VARIABLE_PATTERN}|\\pi(?![a-z])|\\infty)"
    r"|(?P<operator>\\sqrt(?:\[\d+\])?|\\(?:frac|binom|cdot|div|[lr]floor|[lr]ceil)(?![a-z])|[-+*/^_!|,(){}\[\]])"
    r"|(?P<unsupported>\S)"
)
# Words, derivatives, double factorials, power towers without braces, and two numbers with no operator between them.
_UNSUPPORTED = re.compile(
    r"(?<![\\A-Za-z])[A-Za-z]{5}|\\frac ?\{d.*\{d|\bd\w/d\w|!!|\^(?:\d+|[a-z])\^|(?<![\^_])\d +\d(?<!\^. \d)"
)
# [x] may be the floor, \ln 2 \cdot 3 may be ln 6, and 5 R 2 has a remainder.
_AMBIGUOUS = re.compile(
    rf"^\[[^\[\]]*\]$|(?<!\\sqrt)\[[\w.]+\]|(?<![\\A-Za-z^])[A-Za-z] \d"
    rf"|\\(?:{_FUNCTIONS}) ?[\w.]++ ?(?:/|\*|\\cdot|\\div)(?! ?\\(?:{_FUNCTIONS}))"
)
_DIGIT_GROUPS = re.compile(r"(?<![\d.,(])[1-9]\d{0,2}(?:,\d{3})+(?![\d,])")
_CONSTANTS = {r"\pi": "pi", r"\infty": "oo", "e": "E", "i": "I"}


@dataclass
class Formula:
    """`operands[index]` is the (kind, text) of the placeholder `v_{index}` in `template`."""

    template: str = ""
    operands: list[tuple[str, str]] = field(default_factory=list)
    rounding_error: float = 0  # Relative.
    has_unknown_function: bool = False

    def add_operand(self, kind: str, text: str) -> str:
        self.operands.append((kind, text))
        return f"v_{{{len(self.operands) - 1}}}"


def encode_formula(tex: str) -> Formula | None:
    """Return the encoding of normalized `tex`, or None if it uses notation that cannot be evaluated reliably."""
    if _UNSUPPORTED.search(re.sub(_SUBSCRIPT, "_", tex)) or _AMBIGUOUS.search(tex):
        return None
    tex = _DIGIT_GROUPS.sub(lambda number: number[0].replace(",", ""), tex)
    formula, parts = Formula(), [""]
    for token in _TOKEN.finditer(_add_argument_braces(tex)):
        if token.lastgroup == "unsupported":
            return None
        if token.lastgroup in ("operator", "function"):
            is_product = token[0] in "([" and parts[-1].startswith("v_")
            parts.append(r"\cdot " * is_product + token[0])
        else:
            placeholder = formula.add_operand(*_encode_operand(token, formula))
            parts.append(f"{{{placeholder}}}" if parts[-1] in ("^", "_") else placeholder)
    formula.template = re.sub(r" (?=[{_^\[])|(?<=[_^]) ", "", " ".join(parts)).strip()
    return formula


def _encode_operand(token: re.Match[str], formula: Formula) -> tuple[str, str]:
    text = token[0]
    match token.lastgroup:
        case "mixed":
            return "number", str(int(token[2]) + Fraction(int(token[3]), int(token[4])))
        case "repeating":
            period = Fraction(int(token[8]), (10 ** len(token[8]) - 1) * 10 ** len(token[7]))
            return "number", str(Fraction(f"0{token[6]}.{token[7]}0") + period)
        case "number":
            formula.rounding_error += get_relative_rounding_error(text.rstrip("°"))
            return "degrees" if text.endswith("°") else "number", str(Fraction(text.rstrip("°")))
        case "call":
            formula.has_unknown_function = True
    return ("constant", _CONSTANTS[text]) if text in _CONSTANTS else ("variable", re.sub(r"\\text|[{} ]", "", text))


def _add_argument_braces(tex: str) -> str:
    r"""Rewrite `2^(n+1)`, `x^-1` and `\sqrt(5)` with the braces that TeX requires."""
    tex = re.sub(r"\^ ?(-(?:[\d.]+|[a-z]))", r"^{\1}", re.sub(r" ?([_^]) ?", r"\1", tex))
    while (opening := re.search(r"(?:\^|\\sqrt) ?\(", tex)) and (end := find_closing_bracket(tex, opening.end() - 1)):
        tex = f"{tex[: opening.end() - 1]}{{{tex[opening.end() : end]}}}{tex[end + 1 :]}"
    return tex
