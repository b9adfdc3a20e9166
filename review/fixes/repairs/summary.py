"""The summary that a reviewer sees before accepting: counts, and a sample of each kind of repair."""

from collections import Counter
from dataclasses import dataclass, field

from django.db.models import Count, Max, Min

from annotator.batches.models import Batch
from annotator.items.pagination import Page, get_page
from review.fixes.repairs.models import Repair, RepairQuerySet
from sandbox.verifiers.probing.findings import Finding
from sandbox.verifiers.repair import RepairMethod

MAX_SAMPLES = 4


@dataclass
class RepairSummary:
    offered: int = 0
    left: int = 0
    equivalent: bool = False
    through: int = 0  # the id of the last offer
    # per finding, the number of offered tasks that have it now
    removed: dict[Finding, int] = field(default_factory=dict)
    # per RepairMethod, the number of offers
    methods: dict[str, int] = field(default_factory=dict)
    # one offer for each method, and for each of the most common sets of findings
    sample_ids: list[int] = field(default_factory=list)


def summarise_repairs(batch: Batch) -> RepairSummary:
    summary, finding_counts = RepairSummary(), Counter[Finding]()
    summary.methods = dict.fromkeys(map(str, RepairMethod), 0)
    columns = ("state", "equivalent", "method", "task__audit__finding_codes")
    groups = Repair.objects.filter_by_batch(batch).values_list(*columns)
    group_counts = groups.annotate(tasks=Count("*"), first=Min("pk"), last=Max("pk")).order_by("-tasks", "first")
    for state, equivalent, method, finding_codes, task_count, first_id, last_id in group_counts:
        summary.equivalent |= equivalent
        if state == Repair.State.LEFT:
            summary.left += task_count
        elif state == Repair.State.OFFERED:
            summary.offered += task_count
            summary.through = max(summary.through, last_id)
            if len(summary.sample_ids) < MAX_SAMPLES or not summary.methods[method]:
                summary.sample_ids.append(first_id)
            summary.methods[method] += task_count
            finding_counts.update(dict.fromkeys(map(Finding, finding_codes or []), task_count))
    summary.removed = {finding: finding_counts[finding] for finding in Finding if finding_counts[finding]}
    return summary


def get_repairs_in_state(batch: Batch, state: str) -> RepairQuerySet:
    return Repair.objects.filter_by_batch(batch).filter(state=state).select_related("task").order_by("row")


def get_repairs_page(repairs: RepairQuerySet, start: int, size: int) -> Page[Repair]:
    return get_page(repairs, start, size, load_queryset=Repair.objects.select_related("task"))
