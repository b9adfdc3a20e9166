import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox.evidence.outputs import is_same_output

EQUAL_OUTPUTS = [
    ("20", "20.0\n"),
    ("1,200", "1200"),
    ("$5.50", "5.5"),
    ("33.33", "33.333333333333336"),
    ("0.66", "2/3"),
    ("27", "26.99999998"),
    ("27.0", "26.98"),
    ("0.3", "0.30000000000000004"),
    ("0", "1.2e-16"),
    ("1.5e+20", "150000000000000000000"),
    ("1.414", "sqrt(2)"),
    ("3.0", "np.float64(3.0)"),
    ("(18,22)", "(18.0, 22.0)"),
    ("18 22", "18\n22"),
    ("5", "[5]"),
    ("b + a", "a + b"),
    ("2x^2 - 1", "-1 + 2*x**2"),
    ("0.75*m - 0.75*n", "3*(m - n)/4"),
    ("0.333333*c", "c/3"),
    ("{y: 2, x: 1}", "{x: 1, y: 2}"),
    ("{3, 1}", "{1, 3}"),
    ("20", "Total cost: 20"),
    ("Area = x + 1", "Area: 1 + x"),
    ("She has 4 apples.", "She has 4.0 apples"),
    ("1\n...\n4", "1\n2\n3\n4"),
]
DIFFERENT_OUTPUTS = [
    ("27", "20"),
    ("1", "1.4"),
    ("27", "26.666666666666668"),
    ("1000000", "1000000.4"),
    ("0.1", "0.19"),
    ("The sum is x + y", "The sum is x - y"),
    ("20.4", "20"),
    ("-3", "3"),
    ("33.35", "33.333333"),
    ("10000000000000000001", "10000000000000000000"),
    ("1e-20", "2e-20"),
    ("(1, 2)", "(2, 1)"),
    ("3*x", "3*y"),
    ("3", "3*x"),
    ("a - b", "b - a"),
    ("{x: 1, y: 2}", "{x: 2, y: 1}"),
    ("True", "False"),
    ("Eq(x, a + b)", "Eq(x, a - b)"),
    ("7 is prime", "7 is not prime"),
    ("Alice: 5", "Bob: 5"),
    ("x < 3", "x > 3"),
    ("5", ""),
    ("5", "5\n6"),
    ("1\n...\n5", "1\n2\n3\n4"),
    ("9**9**9**9", "1"),
    ("SyntaxError: invalid syntax", "12"),
]


@pytest.mark.parametrize(("claimed", "actual"), EQUAL_OUTPUTS)
def test_comparison_ignores_formatting_rounding_and_order(claimed, actual):
    assert is_same_output(claimed, actual)


@pytest.mark.parametrize(("claimed", "actual"), DIFFERENT_OUTPUTS)
def test_different_results_do_not_match(claimed, actual):
    assert not is_same_output(claimed, actual)


def test_an_output_is_never_executed(tmp_path):
    assert not is_same_output(f"open({str(tmp_path / 'made')!r}, 'w')", "1")
    assert not list(tmp_path.iterdir())


OUTPUT_STRATEGY = st.text("0129 .,-+*/^ex()[]{}:'\n\0٣", max_size=12)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(OUTPUT_STRATEGY, OUTPUT_STRATEGY)
def test_any_output_can_be_compared_and_equals_itself(claimed, actual):
    assert is_same_output(claimed, actual) in (True, False)
    assert is_same_output(actual, actual + "\n")


def test_letter_case_distinguishes_variables_but_not_words():
    assert not is_same_output("[R, r]", "[r, R]")
    assert is_same_output("[yes]", "[Yes]")
