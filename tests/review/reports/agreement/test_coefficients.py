import csv
import json
from collections import Counter, defaultdict

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import t
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa
from statsmodels.stats.proportion import proportion_confint

from review.reports.agreement.coefficients import compute_agreement
from review.reports.agreement.intervals import compute_t_quantile, compute_wilson_interval

pytestmark = pytest.mark.no_database


def test_coefficients_match_published_tables(reference_directory):
    directory = reference_directory / "data/agreement"
    for name, expected in json.loads((directory / "expected.json").read_text()).items():
        votes = defaultdict(list)
        for row in csv.DictReader((directory / name).read_text().splitlines()):
            votes[row["item"]].append(row["label"])
        agreement = compute_agreement(Counter(map(tuple, votes.values()))).to_dict()
        for statistic, value in expected.items():
            assert agreement[statistic] == pytest.approx(value, abs=1e-5), (name, statistic)


@given(st.integers(2, 6).flatmap(lambda raters: st.lists(st.tuples(*[st.sampled_from("abcd")] * raters), min_size=1)))
def test_kappa_and_kappa_per_label_match_statsmodels(items):
    used_labels = {label for votes in items for label in votes}
    assume(len(used_labels) > 1)
    agreement = compute_agreement(Counter(items))
    assert agreement.kappa == pytest.approx(fleiss_kappa(aggregate_raters(items)[0]), abs=1e-9)
    for label in used_labels:
        binary_votes = [[vote == label for vote in votes] for votes in items]
        assert agreement.per_label[label] == pytest.approx(fleiss_kappa(aggregate_raters(binary_votes)[0]), abs=1e-9)


def test_item_with_one_vote_counts_in_chance_agreement():
    pairs = {("a", "a"): 3, ("a", "b"): 1, ("b", "b"): 1}
    agreement = compute_agreement(pairs | {("b",): 5})
    assert (agreement.items, agreement.paired_items, agreement.votes, agreement.observed) == (10, 5, 15, 0.8)
    assert agreement.kappa == pytest.approx((0.8 - 0.545) / 0.455)
    assert agreement.alpha == compute_agreement(pairs).alpha


@pytest.mark.parametrize(
    ("pattern_counts", "reason"), [({}, "two"), ({("a",): 4, ("b",): 1}, "two"), ({("a", "a"): 4}, "same label")]
)
def test_undefined_kappa_reports_reason(pattern_counts, reason):
    agreement = compute_agreement(pattern_counts, "ab")
    assert (agreement.kappa, agreement.ci95, agreement.alpha, agreement.per_label) == (
        None,
        None,
        None,
        {"a": None, "b": None},
    )
    assert reason in agreement.undefined


def test_one_item_has_a_kappa_but_no_interval():
    agreement = compute_agreement({("a", "b"): 1})
    assert (agreement.kappa, agreement.se, agreement.ci95) == (-1, None, None)


def test_student_t_matches_scipy():
    for degrees in [*range(1, 60), 1000, 10**6]:
        assert compute_t_quantile(degrees) == pytest.approx(t.ppf(0.975, degrees), abs=1e-6)


@pytest.mark.parametrize(("successes", "total"), [(0, 1), (0, 40), (3, 7), (12, 12), (500, 100_000)])
def test_wilson_matches_statsmodels(successes, total):
    assert compute_wilson_interval(successes, total) == pytest.approx(
        (successes / total, *proportion_confint(successes, total, method="wilson"))
    )
