"""A batch's audit counts, and the tasks that each count includes."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Count, Q

from annotator.batches.models import Batch
from annotator.flags.queries import get_flags
from annotator.items.pagination import Page, get_page
from sandbox.verifiers.probing.findings import Finding
from sandbox.verifiers.tasks.models import AUDIT, PROBED_STATES, Task, TaskQuerySet

OUT_OF_DATE = "out_of_date"
INFERRED = "inferred"
FILTERS = [*Task.State.values, *AUDIT.flag_codes, OUT_OF_DATE, INFERRED]


class FindingCount(NamedTuple):
    finding: Finding
    tasks: int
    share: float | None  # of the tasks that were run


@dataclass(frozen=True)
class AuditCounts:
    counts: dict[str, int]  # for each of FILTERS

    @property
    def total(self) -> int:
        return sum(self.counts[state] for state in Task.State.values)

    @property
    def pending_count(self) -> int:
        return self.counts[Task.State.UNAUDITED] + self.counts[OUT_OF_DATE]

    @property
    def probed_count(self) -> int:
        return sum(self.counts[state] for state in PROBED_STATES)

    @property
    def state_counts(self) -> list[tuple[Task.State, int]]:
        return [(state, self.counts[state]) for state in Task.State if self.counts[state]]

    @property
    def finding_counts(self) -> list[FindingCount]:
        return [
            FindingCount(
                finding, self.counts[finding], self.counts[finding] / self.probed_count if self.probed_count else None
            )
            for finding in Finding
        ]


def count_audit_results(batch: Batch) -> AuditCounts:
    counts: Counter[str] = Counter()
    groups = Task.objects.filter_by_batch(batch).values_list("state", "audit_version")
    for state, version, task_count, inferred_count in groups.annotate(
        tasks=Count("*"), inferred_count=Count("row", filter=Q(inferred=True))
    ):
        counts[INFERRED] += inferred_count
        counts[state] += task_count
        if version is not None and AUDIT.is_out_of_date(version):
            counts[OUT_OF_DATE] += task_count
    flags = get_flags(batch, AUDIT.flag_codes).filter(row__lt=batch.size)
    counts.update(dict(flags.values_list("code").annotate(tasks=Count("*"))))
    return AuditCounts({name: counts[name] for name in FILTERS})


def filter_tasks(batch: Batch, filter_name: str) -> TaskQuerySet:
    """Return the tasks of `batch` that match `filter_name` (one of FILTERS, or empty for all), in import order."""
    tasks = Task.objects.filter_by_batch(batch).order_by("row")
    if filter_name == OUT_OF_DATE:
        return tasks.filter_out_of_date()
    if filter_name == INFERRED:
        return tasks.filter(inferred=True)
    if filter_name in Task.State.values:
        return tasks.filter(state=filter_name)
    return tasks.filter_by_finding(filter_name) if filter_name else tasks


def paginate_tasks(tasks: TaskQuerySet, start: int, size: int) -> Page[Task]:
    return get_page(tasks, start, size, load_queryset=Task.objects.select_audit())
