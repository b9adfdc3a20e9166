"""Turns rows into Harbor tasks with a sound verifier."""

import re
from itertools import batched
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils.text import slugify
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.batches.access import check_not_archived
from annotator.batches.models import Batch
from annotator.items.lifecycle import lock_items
from annotator.items.models import Content, Item
from annotator.items.references import get_items_with_reference
from mathvet.accounts.models import User
from mathvet.errors import UserError
from mathvet.history.models import Topic, record_event
from mathvet.jobs.actions import create_job, start_job
from mathvet.jobs.models import Job, Queue
from mathvet.jobs.registry import OnConflict, register_job
from mathvet.jobs.runner import Progress
from mathvet.math.final_values import extract_conclusion
from sandbox.bundles import Files, pack_bundle
from sandbox.runners import get_runner
from sandbox.verifiers.audit.jobs import audit_batch
from sandbox.verifiers.repair.rewriting import build_sound_task
from sandbox.verifiers.repair.verifier.final_value import extract_final_value
from sandbox.verifiers.tasks.actions import add_tasks, get_item_task, set_current_bundle, store_bundle
from sandbox.verifiers.tasks.models import Task

ROWS_PER_TRANSACTION = 100
# `refresh_generated_task` recognizes a generated task by its files, which include this text.
ANSWER_INSTRUCTION = "Write only the final answer, with no explanation and no `\\boxed{}`, to `/app/answer.txt`."

_DELIMITED_MATH = re.compile(r"(?P<dollars>\$\$?)(?P<math>[^$]+)(?P=dollars)\.?|\\\((?P<inline>(?:(?!\\\().)+)\\\)\.?")


def get_eligible_items(batch: Batch) -> QuerySet[Item]:
    """Return the current items of `batch` that have a reference and no task."""
    return get_items_with_reference(batch).exclude(row__in=Task.objects.filter(batch=batch).values("row"))


@transaction.atomic
def start_task_generation(batch: Batch, user: User | None, *, equivalent: bool = False) -> Job:
    """Create a job that generates and audits the missing tasks. If `user` is None, the caller runs it."""
    check_not_archived(Batch.objects.select_for_update(no_key=True).get(pk=batch.pk))
    if not get_items_with_reference(batch).exists():
        raise UserError(_("The batch “%(name)s” has no reference answers.") % {"name": batch.name})
    record_event(user, Topic.SANDBOX, gettext_noop("Started generating tasks"), batch=batch)
    return (start_job if user else create_job)(
        generate_tasks, by=user, batch=batch, batch_id=batch.pk, equivalent=equivalent
    )


@register_job(
    "generate_tasks",
    gettext_noop("Generating tasks"),
    Queue.SANDBOX,
    subject="audit:{batch_id}",
    on_conflict=OnConflict.REUSE,
)
def generate_tasks(progress: Progress, batch_id: int, equivalent: bool = False) -> dict[str, Any]:
    get_runner()  # Without a sandbox, fail before creating tasks that cannot be audited.
    batch = Batch.objects.get(pk=batch_id)
    rows = list(get_eligible_items(batch).order_by("row").values_list("row", flat=True))
    created_count = (progress.job.result or {}).get("created_count", 0)
    for index, chunk in enumerate(batched(rows, ROWS_PER_TRANSACTION)):
        progress.report_progress(index * ROWS_PER_TRANSACTION, len(rows))
        with transaction.atomic():
            progress.check_ownership()
            created_count += _create_tasks(batch, chunk, equivalent)
            progress.save_partial_result({"created_count": created_count})
    counts = {"created_count": created_count, "skipped_count": batch.size - created_count}
    return counts | audit_batch(progress) if batch.has_tasks else counts


def _create_tasks(batch: Batch, rows: tuple[int, ...], equivalent: bool) -> int:
    versions = batch.get_items_by_rows(rows)
    # Locking version 0 excludes a concurrent fix, so the text is read after the lock.
    originals = {item.row: item for item in lock_items(Item.objects.filter(batch=batch, version=0, row__in=rows))}
    current_ids = [pk for pk, fate in versions.values_list("pk", "fate") if not fate]
    prefix = slugify(batch.name) or f"batch-{batch.pk}"
    entries = [
        (originals[content.item.row], f"{prefix}-{content.item.row:06d}", pack_bundle(files))
        for content in Content.objects.filter(pk__in=current_ids).select_related("item").defer("source", "answer")
        if (files := _build_task_files(content.question, content.reference_answer, equivalent))
    ]
    return len(add_tasks(entries))


def _build_task_files(question: str, reference: str | None, equivalent: bool) -> Files | None:
    """Return a task's files, or None if `reference` is blank or a text is not valid Unicode."""
    if not (answer := _extract_expected_answer((reference or "").strip())):
        return None
    try:
        return build_sound_task(f"{question}\n\n{ANSWER_INSTRUCTION}\n", answer, equivalent=equivalent)
    except UnicodeEncodeError:
        return None


def _extract_expected_answer(reference: str) -> str:
    """Return `reference` as ANSWER_INSTRUCTION requests it: without working, a box or enclosing math delimiters."""
    value = extract_final_value(reference)
    if value != " ".join(reference.split()):
        conclusion = extract_conclusion(reference)
        if conclusion.is_marked and len(conclusion.values) == 1:
            return value
    delimited = _DELIMITED_MATH.fullmatch(reference)
    return (delimited["math"] or delimited["inline"]).strip() if delimited else reference


def refresh_generated_task(old_item: Item, question: str, reference: str) -> None:
    """If the row's task is the one generated from `old_item`, regenerate it from `question` and `reference`.

    A fix that was drafted or accepted before the task existed does not change the task itself. The caller locks
    the row.
    """
    if (task := get_item_task(old_item)) is None:
        return
    old_content = old_item.content
    for equivalent in (False, True):
        if task.current.files == _build_task_files(old_content.question, old_content.reference_answer, equivalent):
            files = _build_task_files(question, reference, equivalent)
            if files and files != task.current.files:
                set_current_bundle(task, store_bundle(files))
            return
