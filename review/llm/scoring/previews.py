"""Previews a file of predictions, and says which stored predictions it would replace. It shows no stored label."""

import contextlib
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.core.files import File
from django.core.files.storage import default_storage
from django.utils import timezone
from django.utils.translation import gettext as _

from annotator.batches.models import Batch
from annotator.importing.files import store_file
from annotator.importing.item_texts import EXCERPT_LENGTH, get_item_excerpts
from annotator.importing.readers import ReadContext
from mathvet.accounts.models import User
from mathvet.errors import ConflictError, ForbiddenError
from review.llm.scoring.matched_files import read_matched_file
from review.llm.scoring.models import NO_PREDICTION, Run
from review.llm.scoring.scoring_views import get_scoring_view

PREVIEW_ROW_COUNT = 10
UPLOAD_DIRECTORY = "prediction-uploads"
UPLOAD_LIFETIME = timedelta(days=7)


def store_upload(upload: File) -> str:
    """Store `upload` until it is scored, and delete the uploads that nobody confirmed within UPLOAD_LIFETIME."""
    storage_name = store_file(upload.name or "", upload, UPLOAD_DIRECTORY)
    for name in default_storage.listdir(UPLOAD_DIRECTORY)[1]:
        with contextlib.suppress(FileNotFoundError):
            if default_storage.get_modified_time(f"{UPLOAD_DIRECTORY}/{name}") < timezone.now() - UPLOAD_LIFETIME:
                default_storage.delete(f"{UPLOAD_DIRECTORY}/{name}")
    return storage_name


def get_replaced_run(batch: Batch, task: str, model: str, by: User | None) -> Run | None:
    """Return the predictions that a file called `model` would replace. Raise `UserError` if `by` may not do that."""
    run = (
        batch.model_runs.filter(task_name=task, model_name=model, listed=True).select_related("job__created_by").first()
    )
    if run and run.asked_model:
        raise ConflictError(_("A judge's predictions have this name. Choose another, or delete them first."))
    if run and by and not by.is_admin and not (run.job and run.job.created_by and not run.job.created_by.is_admin):
        raise ForbiddenError(
            _("An admin stored the predictions with this name, so only an admin can replace them. Choose another name.")
        )
    return run


def describe_replacement(run: Run) -> str:
    message = _(
        "This replaces the predictions of “%(model)s” that %(name)s stored on %(time)s. Their number: %(count)d."
    )
    return message % {
        "model": run.model_name,
        "name": run.job.created_by.username if run.job and run.job.created_by else "MathVet",
        "time": f"{timezone.localtime(run.updated_at):%Y-%m-%d %H:%M %Z}",
        "count": len(run.marks) - run.marks.count(NO_PREDICTION),
    }


def preview_predictions(
    batch: Batch,
    path: Path,
    *,
    by: User | None,
    task: str,
    model: str,
    threshold: float | None,
    encoding: str = "",
    sheet: str = "",
) -> dict[str, Any]:
    """Return the first predictions in `path` beside their items' texts. Raise `UserError` if scoring would."""
    replaced_run, read_context = get_replaced_run(batch, task, model.strip(), by), ReadContext(encoding, sheet)
    file = read_matched_file(batch, get_scoring_view(task), path, threshold, read_context, lambda _done, _total: None)
    excerpts = get_item_excerpts(batch, first_rows := file.rows[:PREVIEW_ROW_COUNT])
    return {
        "prediction_count": len(file.rows),
        "notes": file.notes,
        "replaces": replaced_run and {"id": replaced_run.pk, "description": describe_replacement(replaced_run)},
        "predictions": [
            {"line": line, "label": prediction.label, "text": prediction.text[:EXCERPT_LENGTH], "item": excerpts[row]}
            for line, row, prediction in zip(file.lines, first_rows, file.predictions, strict=False)
        ],
    }
