import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox.verifiers.repair.verifier.equivalence import same_math
from tests.mathvet.math.test_comparison import PAIRS


@pytest.mark.parametrize(
    ("expected", "answer"),
    [
        (r"\frac{1}{2}", "0.5"),
        (r"\dfrac12", "1/2"),
        (r"-\frac{3}{4}", r"\boxed{-.75}"),
        ("11/4", "2 3/4"),
        (r"1\frac{1}{2}", "1.5"),
        (r"\left( 2, \frac{7}{2} \right)", "(2,3.5)"),
        (r"2\sqrt{2}", "sqrt(8)"),
        (r"\sqrt[3]{-8}", "-2"),
        (r"\frac{\pi}{2}", "pi/2"),
        ("(x+1)^2", "x**2 + 2x + 1"),
        ("3 - 2i", "-2i+3"),
        (r"10,\!080", "10080"),
        (r"\$43", "43.00"),
        ("1e-3", "0.001"),
        (r"(-\infty, 0.5]", r"(-\infty,1/2]"),
        (r"\text{east}", "east"),
        ("3, 5, 7", "3,5,7"),
    ],
)
def test_equivalent_math_is_accepted(expected, answer):
    assert same_math(expected, answer)
    assert same_math(answer, expected)


@pytest.mark.parametrize(
    ("expected", "answer"),
    [
        (r"\frac{1}{3^{70}}", r"\frac{1}{3^{71}}"),
        (r"\frac{1}{3}", "0.3333333333333333"),
        (r"\sqrt{2}", "1.41421356"),
        ("6", r"6\sqrt(5)"),
        ("42", "41 or 42"),
        ("42", "42, 43"),
        ("42", "4 2"),
        ("42", ""),
        ("0", "1/0"),
        ("(1,2)", "[1,2)"),
        ("(1,2)", "(2,1)"),
        ("east", "seat"),
        ("no", "on"),
        ("x+1", "y+1"),
        ("x", r"\sqrt{x^2}"),
        ("11:00", "3:00"),
        (r"\sqrt{2}", "1.4142135623730951"),
        (r"\sqrt{2}\cdot10^{-400}", r"\sqrt{3}\cdot10^{-400}"),
        ("e^{-1000}", "0"),
        (r"10^{20}\pi+1", r"10^{20}\pi"),
        (r"\sqrt{x^2y^2}", "xy"),
        ("12", r"1\,2"),
        ("1", "9^9^9^9"),
        ("1", "(" * 999),
        ("100000000000000000001", "100000000000000000000"),
    ],
)
def test_non_equivalent_math_is_rejected(expected, answer):
    assert not same_math(expected, answer)
    assert not same_math(answer, expected)


@pytest.mark.parametrize(("first", "second"), [pair for match, *pair in PAIRS if match != "same"])
def test_values_that_the_evidence_does_not_call_same_are_rejected(first, second):
    assert not same_math(first, second)
    assert not same_math(second, first)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*"0129.+-*/^()[]{},=xie ", r"\frac", r"\sqrt", r"\pi", r"\infty"]), max_size=20))
def test_arbitrary_answer_neither_raises_nor_matches(tokens):
    assert same_math("8675309", "".join(tokens)) is False
