"""How many of a batch's rows have reached each stage, from import to clean."""

from django.db.models import Exists, F, OuterRef, Q
from django.utils.translation import gettext_lazy as _

from annotator.batches.models import Batch
from annotator.items.counts import count_batch
from annotator.items.models import Item
from annotator.items.patterns import has_disagreement
from annotator.items.queries import FAULTY_ORIGINALS, build_fate_query
from sandbox.verifiers.tasks.models import Audit, Task

FUNNEL_STAGES = {
    "imported": _("Imported"),
    "labelled": _("Labelled"),
    "disputed": _("Disputed"),
    "faulty": _("Faulty"),
    "fixed": _("Fixed"),
    "dropped": _("Dropped"),
    "clean": _("Clean"),
}


def count_funnel_stages(batch: Batch) -> dict[str, int]:
    """Return the row count per stage. The first four stages count imported versions, the last three current ones."""
    counts = count_batch(batch)
    current_groups = [group for group in counts.groups if not group.fate]
    text_fix_count = sum(group.items for group in current_groups if group.version)
    task_only_fix_count = Task.objects.filter_by_batch(batch).filter_changed().filter(item__fate="").count()
    return {
        "imported": batch.size,
        "labelled": sum(group.items for group in counts.originals if group.status != "open" and not group.is_withdrawn),
        "disputed": sum(group.items for group in counts.originals if has_disagreement(group.pattern)),
        "faulty": counts.count(FAULTY_ORIGINALS) + _count_faulty_original_tasks(batch),
        "fixed": text_fix_count + task_only_fix_count,
        "dropped": counts.count(build_fate_query(Item.Fate.DROPPED)),
        "clean": sum(
            group.items for group in current_groups if group.status == Item.Status.SETTLED and not group.is_faulty
        ),
    }


def _count_faulty_original_tasks(batch: Batch) -> int:
    """Count the rows whose imported task has findings, repaired or not, and whose verdict names no error."""
    has_faulty_audit = Exists(Audit.objects.filter(bundle=OuterRef("original")).exclude(finding_codes=[]))
    is_unchanged = Q(current=F("original"))
    tasks = Task.objects.filter_by_batch(batch).filter(
        (is_unchanged & Q(state=Task.State.FAULTY)) | (~is_unchanged & Q(has_faulty_audit))
    )
    return tasks.exclude(Exists(Item.objects.filter(FAULTY_ORIGINALS.to_filter(), pk=OuterRef("item")))).count()
