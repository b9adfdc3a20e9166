"""A randomized trial of including the error type in the prompt: the acceptance rate of each arm."""

from collections import Counter, defaultdict
from typing import NamedTuple

from django.db.models import Count, Exists, OuterRef, Q

from annotator.batches.models import Batch
from review.fixes.models import Comment, Fix
from review.reports.agreement.intervals import Estimate, compute_wilson_interval

ALL_ERROR_TYPES = ""


class TrialArm(NamedTuple):
    accepted: int
    decided: int
    rate: Estimate | None


class TrialComparison(NamedTuple):
    model: str
    error_type: str
    told: TrialArm
    not_told: TrialArm


def compute_trial_results(batch: Batch) -> list[TrialComparison]:
    """Return the acceptance rates of both arms, by model and error type.

    Only a fix accepted without edits is a success; an unusable reply or an edited fix is a failure. Pending and stale
    fixes are excluded.
    """
    sent_back = Exists(Comment.objects.filter(fix=OuterRef("fix"), state=Fix.State.SENT_BACK))
    accepted = Q(fix__state=Fix.State.ACCEPTED, fix__author=None)
    pending = Q(fix__state__in=[Fix.State.PROPOSED, Fix.State.STALE], fix__author=None) & ~Q(sent_back)
    decided = batch.suggestions.filter(Q(fix=None) | ~pending, told__isnull=False)
    groups = decided.values_list("model_name", "error_type", "told").annotate(
        Count("pk"), hits=Count("pk", filter=accepted)
    )
    counts: dict[tuple[str, str], Counter[tuple[bool, str]]] = defaultdict(Counter)
    for model, error_type, include_error_type, decided_count, accepted_count in groups:
        for key in (error_type, ALL_ERROR_TYPES):
            counts[model, key].update(
                {(bool(include_error_type), "hits"): accepted_count, (bool(include_error_type), "total"): decided_count}
            )

    def build_arm(counter: Counter[tuple[bool, str]], include_error_type: bool) -> TrialArm:
        accepted_count, decided_count = counter[include_error_type, "hits"], counter[include_error_type, "total"]
        return TrialArm(accepted_count, decided_count, compute_wilson_interval(accepted_count, decided_count))

    return [
        TrialComparison(*key, build_arm(counter, True), build_arm(counter, False))
        for key, counter in sorted(counts.items())
    ]
