"""Detects whether the items labelled so far are a random sample of their batch."""

from django.db.models import F, Min
from django.utils.translation import gettext as _

from annotator.batches.models import Batch
from annotator.importing.models import Import
from annotator.items.counts import BatchCounts
from mathvet.history.models import Event, Topic
from review.reports.agreement.defects import DefectRate, estimate_defect_rate

MAX_OPEN_FRACTION = 0.1  # above it, the choice of the items that were labelled elsewhere can bias the rate


def estimate_batch_defect_rate(counts: BatchCounts) -> DefectRate:
    bias_reason = detect_sampling_bias(counts.batch, counts.open) if counts.open else None
    return estimate_defect_rate(counts.originals, counts.batch.raters, bias_reason=bias_reason)


def detect_sampling_bias(batch: Batch, open_count: int) -> str | None:
    # "+ 0" forces the query planner to use the topic index. The batch index would scan one event per vote.
    events = Event.objects.alias(batch=F("batch_id") + 0).filter(batch=batch.pk)
    settings_changes = events.filter(topic=Topic.SETTINGS).values_list("details", flat=True)
    if batch.suspects_first or any(details.get("suspects_first") for details in settings_changes):
        return _("Suspects were served first, so there is no estimate until every item is labelled.")
    imports = batch.imports.filter(finished_at__isnull=False, undone_at__isnull=True).order_by("-finished_at")
    effective_imports = [run for run in imports if run.report["imported"]]
    if not effective_imports:
        return None
    first_vote = batch.votes.filter(pk=_get_first_vote_id(batch) or 0).first()
    if first_vote is None:
        return None
    is_mostly_labelled = open_count <= MAX_OPEN_FRACTION * batch.size
    for run in effective_imports:
        # Votes that were all made elsewhere are one round of labelling, in however many files they came.
        is_same_round = first_vote.import_id == run.pk or (first_vote.import_id and run.kind == Import.Kind.VOTES)
        if run.kind == Import.Kind.VOTES and is_mostly_labelled:
            continue
        if run.finished_at and first_vote.cast_at <= run.finished_at and not is_same_round:
            return _("Items or votes were imported after labelling began, so there is no estimate until it ends.")
    has_imported_votes = first_vote.import_id or any(run.kind == Import.Kind.VOTES for run in effective_imports)
    if has_imported_votes and not is_mostly_labelled:
        return _(
            "Imported votes may not be a random sample, so there is no estimate until nine in ten items are labelled."
        )
    return None


def _get_first_vote_id(batch: Batch) -> int | None:
    return batch.votes.aggregate(first=Min("id"))["first"]
