"""Stores a model's predictions, and uses them to mark suspects and to send disputed verdicts to review."""

from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.batches.access import check_not_archived
from annotator.batches.models import Batch
from annotator.flags.queries import get_flags
from annotator.importing.files import provide_local_path
from annotator.importing.readers import ReadContext
from annotator.items.models import Item
from annotator.labelling.flagging import NewFlag, replace_flags
from annotator.taxonomy import ERROR
from mathvet.accounts.models import User
from mathvet.db.bulk import escape_optional_text, insert_rows
from mathvet.db.deletion import delete_cascade
from mathvet.errors import ConflictError, NotFoundError, UserError
from mathvet.history.models import Topic, record_event
from mathvet.jobs.actions import cancel_jobs, start_job
from mathvet.jobs.models import Job
from mathvet.jobs.registry import register_job
from mathvet.jobs.runner import Progress
from review.adjudication.bulk.actions import send_selection_to_review
from review.llm.scoring.leaderboard import build_run_report
from review.llm.scoring.matched_files import read_matched_file
from review.llm.scoring.models import MAX_MODEL_NAME_LENGTH, PREDICTED_ERROR, PREDICTIONS, Reply, Run
from review.llm.scoring.previews import describe_replacement, get_replaced_run
from review.llm.scoring.scoring_views import get_scoring_view
from review.llm.scoring.verdicts import VerdictIndex
from review.reports.agreement.six_views import AgreementView

CHUNK_SIZE = 2000


def validate_model_name(model_name: str) -> str:
    if not 0 < len(model_name.strip()) <= MAX_MODEL_NAME_LENGTH or not model_name.isprintable():
        raise UserError(_("Give the model a name of up to %(limit)d characters.") % {"limit": MAX_MODEL_NAME_LENGTH})
    return model_name.strip()


def get_run(batch: Batch, run_id: int) -> Run:
    if run := batch.model_runs.filter(pk=run_id, listed=True).select_related("job").first():
        return run
    raise NotFoundError(_("There are no such predictions."))


def start_scoring(
    batch: Batch,
    storage_name: str,
    *,
    by: User,
    task: str,
    model: str,
    threshold: float | None,
    encoding: str = "",
    sheet: str = "",
    replace: int | None = None,
) -> Job:
    """Queue the scoring of an upload. If `model` has predictions for `task`, `replace` must be the id of their run."""
    check_not_archived(batch)
    arguments: dict[str, Any] = {"task": get_scoring_view(task).name, "model": validate_model_name(model)}
    arguments["confirmed_run_id"] = replace or 0
    _check_replacement(batch, by, **arguments)
    arguments |= {"threshold": threshold, "encoding": encoding, "sheet": sheet}
    return start_job(score_upload, by=by, batch=batch, storage_name=storage_name, **arguments)


def _check_replacement(
    batch: Batch, by: User | None, task: str, model: str, confirmed_run_id: int | None
) -> Run | None:
    run = get_replaced_run(batch, task, model, by)
    if run and confirmed_run_id not in (None, run.pk):
        hint = _("To confirm that, preview the file again, or send replace=%(id)d.") % {"id": run.pk}
        raise ConflictError(f"{describe_replacement(run)} {hint}")
    return run


@register_job("score_upload", gettext_noop("Scoring predictions"), subject="scoring:{batch_id}:{task}:{model}")
def score_upload(progress: Progress, storage_name: str, **options: Any) -> dict[str, Any]:
    try:
        with provide_local_path(storage_name) as path:
            report = score_file(progress, str(path), **options)
    except UserError:
        default_storage.delete(storage_name)
        raise
    default_storage.delete(storage_name)
    return report


@register_job("score_file", gettext_noop("Scoring predictions"), subject="scoring:{batch_id}:{task}:{model}")
def score_file(
    progress: Progress,
    path: str,
    task: str,
    model: str,
    threshold: float | None,
    encoding: str = "",
    sheet: str = "",
    confirmed_run_id: int | None = None,
) -> dict[str, Any]:
    """Score the predictions in `path`. They atomically replace an earlier file-based run of the same `model` and
    `task`. Unless `confirmed_run_id` is None, that run must have this id.
    """
    batch, view = Batch.objects.get(pk=progress.job.batch_id or 0), get_scoring_view(task)
    model = validate_model_name(model)
    if finished_run := batch.model_runs.filter(listed=True, job=progress.job).first():  # by an earlier attempt
        confirmed_run_id = finished_run.pk
    _check_replacement(batch, progress.job.created_by, task, model, confirmed_run_id)
    _lines, rows, predictions, notes = read_matched_file(
        batch, view, Path(path), threshold, ReadContext(encoding, sheet), progress.report_progress
    )
    delete_cascade(batch.model_runs.filter(listed=False).exclude(job__state__in=Job.ACTIVE))
    delete_cascade(batch.model_runs.filter(listed=False, job=progress.job))
    run = Run(batch=batch, task_name=task, model_name=model, job=progress.job)
    run.set_predictions({row: prediction.label for row, prediction in zip(rows, predictions, strict=True)})
    run.save()
    replies = [
        (row, escape_optional_text(prediction.text))
        for row, prediction in zip(rows, predictions, strict=True)
        if prediction.text
    ]
    for index, chunk in enumerate(batched(replies, CHUNK_SIZE)):
        with transaction.atomic():
            insert_rows(Reply, ("row", "text"), chunk, run_id=run.pk)
        progress.report_progress(50 + 50 * index * CHUNK_SIZE // len(replies), 100)
    with transaction.atomic():
        progress.check_ownership()
        if replaced_run := _check_replacement(batch, progress.job.created_by, task, model, confirmed_run_id):
            notes.append(describe_replacement(replaced_run))
            delete_cascade(Run.objects.filter(pk=replaced_run.pk))
        Run.objects.filter(pk=run.pk).update(listed=True)
        summary = gettext_noop("Scored a model's predictions")
        record_event(progress.job.created_by, Topic.MODEL, summary, batch=batch, model=run.model_name, task=task)
    refresh_suspects(batch)
    return build_run_report(run) | {"notes": notes}


def delete_run(run: Run, *, by: User) -> None:
    check_not_archived(run.batch)
    with transaction.atomic():
        cancel_jobs(Job.objects.filter(pk=run.job_id or 0))
        delete_cascade(Run.objects.filter(pk=run.pk))
        summary = gettext_noop("Deleted a model's predictions")
        record_event(by, Topic.MODEL, summary, batch=run.batch, model=run.model_name, task=run.task_name)
    refresh_suspects(run.batch)


def refresh_suspects(batch: Batch) -> None:
    """Flag exactly those imported items for which some model predicts an error."""
    flagged_rows = {row for run in batch.model_runs.filter(listed=True) for row in run.list_rows_with_label(ERROR)}
    stored_rows = set(get_flags(batch, [PREDICTED_ERROR]).values_list("row", flat=True))
    for items in _iter_item_chunks(batch, sorted(flagged_rows ^ stored_rows)):
        flags_by_item = {
            pk: [NewFlag(PREDICTED_ERROR)] if row in flagged_rows else [] for pk, row in items.values_list("pk", "row")
        }
        replace_flags(PREDICTIONS, flags_by_item)


def list_disputed_item_ids(batch: Batch, task: AgreementView, min_models: int) -> list[int]:
    """Return the ids of the items whose verdict at least `min_models` models contradict."""
    runs = list(batch.model_runs.filter(task_name=task.name, listed=True))
    rows = VerdictIndex(batch, task).get_disputed_rows(runs, min_models).tolist()
    return [pk for items in _iter_item_chunks(batch, rows) for pk in items.values_list("pk", flat=True)]


def send_disputed_to_review(
    batch: Batch, task: AgreementView, min_models: int, *, by: User, revision: str | None = None
) -> int:
    """Send `list_disputed_item_ids` to review, and return how many. `revision` is that of the previewed plan."""
    item_ids = list_disputed_item_ids(batch, task, min_models)
    plan, _action = send_selection_to_review(batch, item_ids, by=by, revision=revision)
    return len(plan.item_ids)


def _iter_item_chunks(batch: Batch, rows: Sequence[int]) -> Iterator[QuerySet[Item]]:
    for chunk in batched(rows, CHUNK_SIZE):
        yield batch.item_set.filter(version=0, row__in=chunk)
