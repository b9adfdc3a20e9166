"""The math-verify subprocess. Each JSON line holds the arguments of `compare_formulas`, and the reply is its result.

It runs outside the sandbox, so text is parsed only by a LaTeX grammar and is never run as Python.
"""

import functools
import json
import logging
import random
import re
import signal
import sys
from typing import Any

# Lazy, so that they load after the memory limit is set, and `main` can report an ImportError.
lazy import math_verify
lazy import sympy
lazy from sympy.parsing import sympy_parser

if sys.platform == "linux":
    import resource

CPU_TIMEOUT_SECONDS = 5
MAX_MEMORY_BYTES = 2 * 1024**3
SAME, DIFFERENT, CANNOT_TELL, ROUNDED = "same", "different", "cannot_tell", "rounded"


def allow_only_tokens_in_eval() -> None:
    """Restrict sympy, which evaluates any string as Python, to a single number or name, which cannot call anything."""
    original_stringify = sympy_parser.stringify_expr

    def stringify_single_token(text: str, *arguments: Any) -> str:
        if not re.fullmatch(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?|[A-Za-z]\w*", text):
            raise ValueError(text)
        return original_stringify(text, *arguments)

    sympy_parser.stringify_expr = stringify_single_token


@functools.lru_cache(maxsize=4096)
def parse_template(template: str) -> Any:
    normalization = math_verify.LatexNormalizationConfig(basic_latex=False, units=False, boxed="all")
    # Without the box, math-verify extracts only a part of the formula.
    (expression,) = math_verify.parse(
        rf"$\boxed{{{template}}}$",
        [math_verify.LatexExtractionConfig(boxed_match_priority=0, normalization_config=normalization)],
        fallback_mode="no_fallback",
        extraction_mode="first_match",
        parsing_timeout=None,
    )
    if not isinstance(expression, sympy.Expr):
        raise TypeError(template)
    return expression


def build_expression(template: str, operands: list[list[str]]) -> Any:
    """Parse `template`, and replace each placeholder by its operand. See formulas.py."""
    builders = {
        "number": sympy.Rational,
        "degrees": lambda text: sympy.Rational(text) * sympy.pi / 180,
        "constant": lambda text: getattr(sympy, text),
        "variable": sympy.Symbol,
    }
    expression = parse_template(template)
    symbols = {int(re.sub(r"\D", "", symbol.name)): symbol for symbol in expression.free_symbols}
    if len(symbols) != len(operands):
        raise ValueError(f"The parser dropped an operand of {template}")
    values = {symbols[index]: builders[kind](text) for index, (kind, text) in enumerate(operands)}
    expression = expression.xreplace(values).doit()
    if ["constant", "I"] in operands:
        return expression
    return expression.replace(  # An odd root of a negative number is the real one.
        lambda node: node.is_Pow and node.base.is_negative and node.exp.is_Rational and node.exp.q % 2,
        lambda node: sympy.Integer(-1) ** node.exp.p * (-node.base) ** node.exp,
    )


def compare_numbers(given: Any, reference: Any, tolerance: float) -> str:
    """Compare two constants. `tolerance` is the relative error of their rounded decimals."""
    if given.has(sympy.nan, sympy.zoo) or reference.has(sympy.nan, sympy.zoo):
        return CANNOT_TELL
    if given == reference:
        return SAME
    if given.is_infinite or reference.is_infinite:
        return DIFFERENT
    # The computed value of a true zero is numerical noise, which changes with the precision.
    coarse, fine = (abs((given - reference).evalf(digits, maxn=10 * digits)) for digits in (15, 40))
    if fine == 0 or abs(coarse - fine) > fine / 1000:
        return SAME
    if (given.is_Integer and reference.is_Rational) or (reference.is_Integer and given.is_Rational):
        return DIFFERENT
    return ROUNDED if fine <= tolerance * max(abs(given.evalf()), abs(reference.evalf())) else DIFFERENT


def list_sample_points(symbols: set[Any], domain: str) -> list[dict[Any, Any]]:
    def list_values(name: str) -> list[Any]:
        generator = random.Random(f"{domain} {name}")
        if domain == "integers":
            return [sympy.Integer(value) for value in generator.sample(range(2, 14), 12)]
        if domain == "large":
            return [sympy.Integer(generator.randrange(10**exponent, 10 ** (exponent + 1))) for exponent in (2, 4)]
        values = [
            sympy.Rational(generator.randrange(low, high), 101) for low, high in ((5, 99), (102, 300), (304, 999))
        ]
        return (
            [-values[0], -values[2], *(value * generator.choice((1, -1)) for value in values)]
            if domain == "signed"
            else values
        )

    columns = [list_values(symbol.name) for symbol in symbols]
    return [dict(zip(symbols, row, strict=True)) for row in zip(*columns, strict=True)]


def compare_expressions(given: Any, reference: Any, tolerance: float) -> str:
    """Compare at sample points. The domain of the variables is unknown, so the result is SAME only if it holds in every
    domain, and DIFFERENT only if it holds for both integers and positive reals.
    """
    symbols = given.free_symbols | reference.free_symbols
    if not symbols or given == reference:
        return compare_numbers(given, reference, tolerance)

    def compare_in_domain(domain: str) -> set[str]:
        matches = set()
        for point in list_sample_points(symbols, domain):
            values = given.xreplace(point), reference.xreplace(point)
            if domain != "signed" or given.has(sympy.I) or all(value.evalf().is_real for value in values):
                matches.add(compare_numbers(*values, tolerance))
            if DIFFERENT in matches:
                break
        return matches - {CANNOT_TELL}  # A pole at a sample point.

    reals, integers = compare_in_domain("reals"), compare_in_domain("integers")
    if DIFFERENT in reals and DIFFERENT in integers:
        return DIFFERENT
    if not reals or reals | integers != {SAME}:
        return CANNOT_TELL
    is_piecewise = any(
        side.has(sympy.Abs, sympy.Max, sympy.Min, sympy.floor, sympy.ceiling) for side in (given, reference)
    )
    matches = compare_in_domain("signed") | (compare_in_domain("large") if is_piecewise else set())
    return SAME if matches <= {SAME} else CANNOT_TELL


def compare_multiples(given: Any, reference: Any, tolerance: float, factor: str) -> str:
    """Compare the equations `given` = 0 and `reference` = 0, or the inequalities if `factor` is "positive"."""
    symbols = given.free_symbols | reference.free_symbols
    if not given.free_symbols or not reference.free_symbols:
        return CANNOT_TELL
    ratio = (given / reference).xreplace(list_sample_points(symbols, "reals")[1])
    if not ratio.evalf().is_finite or ratio == 0 or (factor == "positive" and not ratio.evalf().is_positive):
        return CANNOT_TELL
    match = compare_expressions(given, ratio * reference, tolerance)
    # Other equations, such as y = 1/x and xy = 1, can have the same solutions without being multiples.
    are_polynomials = given.is_polynomial() and reference.is_polynomial()
    return CANNOT_TELL if match == DIFFERENT and not are_polynomials else match


def compare_formulas(formulas: list[Any], tolerance: float, factor: str) -> str:
    given, reference = (build_expression(*formula) for formula in formulas)
    if factor == "one":
        return compare_expressions(given, reference, tolerance)
    return compare_multiples(given, reference, tolerance, factor)


def limit_cpu_time(seconds: float) -> None:
    """Terminate this process after `seconds` of CPU time (0 disables). SIGPROF interrupts even a
    long multiplication.
    """
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, seconds)


def initialize_worker() -> None:
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    allow_only_tokens_in_eval()
    parse_template(r"\frac{v_{0}}{v_{1}} + v_{2}")  # Imports everything, and fills the parser's caches.


def main() -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    logging.disable()
    try:
        initialize_worker()
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=replies, flush=True)
        raise
    print("ready", file=replies, flush=True)
    for line in sys.stdin:
        limit_cpu_time(CPU_TIMEOUT_SECONDS)
        try:
            match = compare_formulas(**json.loads(line))
        except Exception:
            match = CANNOT_TELL
        limit_cpu_time(0)
        print(match, file=replies, flush=True)


if __name__ == "__main__":
    main()
