"""Counts and lists the results of a batch's reward function."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Count, Exists, OuterRef, QuerySet, Sum
from django.utils.translation import gettext as _

from annotator.batches.models import Batch
from annotator.flags.queries import get_flagged_items
from annotator.items.models import Item
from annotator.items.pagination import Page, get_page
from annotator.items.references import get_items_with_reference
from sandbox.verifiers.probing.findings import Finding
from sandbox.verifiers.reward_functions.models import FLAG_CODES, RewardFunction, RewardResult

REJECTED_EQUIVALENT = "rejected_equivalent"
FILTERS = ["", *map(str, FLAG_CODES), REJECTED_EQUIVALENT]


def get_reward_function(batch: Batch) -> RewardFunction | None:
    return RewardFunction.objects.filter(batch=batch).first()


def build_result_filter(**filters: Any) -> Exists:
    """Return a filter for the items that have a result that matches `filters`."""
    return Exists(RewardResult.objects.filter(item=OuterRef("pk"), draft_digest="", **filters))


def filter_audited_items(batch: Batch, filter_name: str) -> QuerySet[Item]:
    """Return the current audited items that match `filter_name`, one of FILTERS."""
    if filter_name in FLAG_CODES:
        return get_flagged_items(batch, FLAG_CODES[Finding(filter_name)]).filter(build_result_filter(), fate="")
    filters = {"rejected_count__gt": 0} if filter_name == REJECTED_EQUIVALENT else {}
    return batch.items.filter(build_result_filter(**filters), fate="")


def summarize_results(batch: Batch, function: RewardFunction) -> dict[str, Any]:
    totals = function.results.filter(draft_digest="", item__fate="").aggregate(
        audited_count=Count("pk"),
        equivalent_count=Sum("equivalent_count", default=0),
        rejected_equivalent_count=Sum("rejected_count", default=0),
    )
    counts = {str(finding): filter_audited_items(batch, finding).count() for finding in FLAG_CODES}
    is_uniform = totals["audited_count"] > 1 and totals["audited_count"] in counts.values()
    return totals | {
        "filename": function.filename,
        "template": function.template,
        "full_reward": function.full_reward,
        "out_of_date": function.out_of_date,
        "row_count": get_items_with_reference(batch).count(),
        "counts": counts,
        "warning": _("Every row fails alike. The template or the function's signature is the likely cause.")
        if is_uniform
        else None,
    }


def paginate_results(
    batch: Batch, function: RewardFunction, filter_name: str, start_row: int, page_size: int
) -> Page[RewardResult]:
    page = get_page(filter_audited_items(batch, filter_name), start_row, page_size)
    results = function.results.filter(draft_digest="", item__in=page.entries).select_related("item")
    return Page(list(results.order_by("item__row")), page.next_start)


def iter_results(function: RewardFunction) -> Iterator[RewardResult]:
    results = function.results.filter(draft_digest="", item__fate="").select_related("item")
    return results.order_by("item__row").iterator()
