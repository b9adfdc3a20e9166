"""Accuracy and F1 from a confusion matrix, with 95% intervals."""

from collections.abc import Mapping
from dataclasses import dataclass

from annotator.taxonomy import CORRECT, ERROR, OTHER
from review.reports.agreement.intervals import Estimate, compute_wilson_interval
from review.reports.agreement.six_views import AgreementView

ConfusionMatrix = Mapping[tuple[str, str], float]  # item count by (verdict, prediction)


@dataclass(frozen=True)
class Score:
    confusion: ConfusionMatrix
    items: int
    other: int
    accuracy: Estimate | None
    f1: Estimate | None  # of `correct` for detection, and the mean over the types otherwise


def compute_score(task: AgreementView, confusion: ConfusionMatrix) -> Score:
    total = sum(confusion.values())
    match_count = sum(count for (verdict, predicted), count in confusion.items() if verdict == predicted)
    other_count = sum(count for (_verdict, predicted), count in confusion.items() if predicted == OTHER)
    f1 = (
        _compute_detection_f1(confusion)
        if task.granularity == "detection"
        else _compute_macro_f1(confusion, task.categories)
    )
    return Score(confusion, round(total), round(other_count), compute_wilson_interval(match_count, total), f1)


def _compute_detection_f1(confusion: ConfusionMatrix) -> Estimate | None:
    """Return the F1 of the label CORRECT. OTHER counts as a misclassification: otherwise it would be free on a faulty
    item.

    F1 = 2J / (1 + J), where J is the proportion of true positives among all but the true negatives, so the interval of
    J transforms into that of F1.
    """
    jaccard = compute_wilson_interval(
        confusion.get((CORRECT, CORRECT), 0), sum(confusion.values()) - confusion.get((ERROR, ERROR), 0)
    )
    return Estimate(*(2 * bound / (1 + bound) for bound in jaccard)) if jaccard else None


def _compute_macro_f1(confusion: ConfusionMatrix, error_types: list[str]) -> Estimate | None:
    """Return the mean F1 over `error_types`, excluding types that occur in no verdict and no prediction."""
    occurrence_counts = {
        code: sum(count * pair.count(code) for pair, count in confusion.items()) for code in error_types
    }
    f1 = {code: 2 * confusion.get((code, code), 0) / count for code, count in occurrence_counts.items() if count}
    if not f1:
        return None
    mean = sum(f1.values()) / len(f1)

    def compute_influence(verdict: str, predicted: str) -> float:
        """Return the change in the mean from one more item with this `verdict` and `predicted` label."""
        is_match = verdict == predicted
        return sum(
            (is_match - f1[code]) / occurrence_counts[code] for code in (verdict, predicted) if code in f1
        ) / len(f1)

    # Convert the delta-method variance to an effective sample size: that of a proportion with the same variance.
    variance = sum(count * compute_influence(*pair) ** 2 for pair, count in confusion.items())
    total = sum(confusion.values())
    effective_size = min(total, mean * (1 - mean) / variance) if variance > 1e-18 else total
    bounds = compute_wilson_interval(mean * effective_size, effective_size)
    return Estimate(mean, bounds.low, bounds.high) if bounds else None
