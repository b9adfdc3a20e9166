"""These values are in users' databases. Add to them, but never change or reuse one."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotator.items.patterns import count_pattern_votes, from_pattern, has_disagreement, to_pattern
from annotator.taxonomy import COLUMNS_BY_FIELD, PRESENCE_COLUMNS, SIDES, STANDARD_SIDES, Labels, build_correct_labels
from review.llm.scoring.models import NO_PREDICTION, Run
from review.llm.scoring.scoring_views import SCORING_VIEWS, get_prediction_symbols, list_outcomes

pytestmark = pytest.mark.no_database

VOTE_SYMBOLS = {
    "question": {
        "correct": "0",
        "expression_error": "1",
        "lack_of_conditions": "2",
        "contradictions": "3",
        "unrealistic": "4",
    },
    "answer": {"correct": "a", "logic_error": "b", "computing_error": "c", "expression_error": "d"},
}
# The label of each row of a run whose marks are "01234".
PREDICTED_LABELS = {
    "question_detection": ["correct", "error", "other", None, None],
    "question_type": ["expression_error", "lack_of_conditions", "contradictions", "unrealistic", "other"],
    "answer_detection": ["correct", "error", "other", None, None],
    "answer_type": ["logic_error", "computing_error", "expression_error", "other", None],
}
VALID_LABELS = [
    build_correct_labels(side.chain)._replace(**{side.name: code}) for side in SIDES.values() for code in side.codes
]


def test_label_codes_and_symbols_are_frozen():
    assert {name: {label.code: label.symbol for label in side.labels} for name, side in SIDES.items()} == VOTE_SYMBOLS


def test_field_and_column_names_are_frozen():
    assert list(COLUMNS_BY_FIELD.items()) == [
        ("question", "question_label"),
        ("answer", "answer_label"),
        ("wrong_step", "wrong_step"),
        ("obvious", "obvious"),
    ]
    assert list(PRESENCE_COLUMNS) == ["has_answer"]


def test_standard_sides_are_frozen():
    """Another side without a setting would change the pattern of every stored vote, and what stored batches ask."""
    assert [side.name for side in STANDARD_SIDES] == ["question", "answer"]


def test_patterns_are_frozen():
    votes = [
        Labels(question="correct"),
        Labels(question="correct", answer="correct"),
        Labels(question="correct", answer="expression_error"),
        Labels(question="unrealistic"),
    ]
    assert to_pattern(reversed(votes)) == "0-0a0d4-"
    assert from_pattern("0-0a0d4-") == votes


@given(st.lists(st.sampled_from(VALID_LABELS), max_size=25))
def test_pattern_preserves_votes(votes):
    pattern = to_pattern(votes)
    assert sorted(from_pattern(pattern), key=repr) == sorted(votes, key=repr)
    assert (count_pattern_votes(pattern), has_disagreement(pattern)) == (len(votes), len(set(votes)) > 1)


def test_prediction_symbols_are_frozen():
    runs = {name: Run(task_name=name, marks="01234") for name in SCORING_VIEWS}
    assert {name: [run.get_label(row) for row in range(5)] for name, run in runs.items()} == PREDICTED_LABELS


@pytest.mark.parametrize("task", SCORING_VIEWS.values(), ids=SCORING_VIEWS)
def test_each_outcome_has_its_own_prediction_symbol(task):
    symbols = get_prediction_symbols(task)
    assert symbols.keys() == set(list_outcomes(task))
    assert len(set(symbols.values()) - {NO_PREDICTION}) == len(symbols)
    assert all(len(symbol.encode()) == 1 for symbol in symbols.values())


@pytest.mark.parametrize("attribute", ["symbol", "key"])
def test_symbols_and_keys_are_unique_over_all_sides(attribute):
    values = [getattr(label, attribute) for side in SIDES.values() for label in side.labels]
    assert len(set(values) - {"-"}) == len(values)
    assert {len(value) for value in values} == {1}
