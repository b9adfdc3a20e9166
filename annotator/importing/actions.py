from collections.abc import Sequence
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from annotator.batches.access import build_batch_not_found_error, check_not_archived
from annotator.batches.models import MAX_RATERS, Batch
from annotator.importing.files import delete_stored_files, open_items, store_file
from annotator.importing.hub import parse_dataset_name
from annotator.importing.import_lock import check_batch_is_new, validate_rater_count
from annotator.importing.jobs import fetch_dataset, run_import, run_undo
from annotator.importing.models import Import
from annotator.importing.readers import Rejection
from annotator.importing.sources import NewItem
from annotator.importing.undo import check_undoable, delete_imported_votes, get_replaced_import
from annotator.importing.votes.preview import build_vote_preview
from mathvet.accounts.models import User
from mathvet.db.deletion import delete_cascade
from mathvet.errors import ConflictError, NotFoundError, UserError
from mathvet.jobs.actions import create_job, start_job
from mathvet.jobs.models import Job

DRAFT_LIFETIME = timedelta(days=7)
PREVIEW_ROW_COUNT = 5


class ImportPreview(NamedTuple):
    rows: list[NewItem | Rejection]
    columns: list[str]
    mapping: dict[str, str]
    has_labels: bool
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Return the preview as the API and the command report it."""
        fields = ("line", "question", "answer", "reference_answer", "id", "steps")
        return {
            **{name: getattr(self, name) for name in ("columns", "mapping", "has_labels", "notes")},
            "items": [{name: getattr(row, name) for name in fields} for row in self.rows if isinstance(row, NewItem)],
            "rejections": [{"line": row.line, "reason": row.reason} for row in self.rows if isinstance(row, Rejection)],
        }


def create_draft_import(
    batch_name: str,
    *,
    by: User | None,
    kind: str = Import.Kind.ITEMS,
    upload: UploadedFile | None = None,
    paths: Sequence[Path] = (),
    dataset: str = "",
    config: str = "",
    split: str = "",
    needs_new_batch: bool = False,
    options: dict[str, Any] | None = None,
) -> Import:
    """Store the input and return a draft `Import`. No batch is created or modified before `start_import`."""
    if sum(map(bool, (upload, paths, dataset))) != 1:
        raise UserError(_("Give either a file or the name of a dataset."))
    run = Import(kind=kind, batch_name=batch_name, batch=_get_target_batch(batch_name, kind), created_by=by)
    run.needs_new_batch, run.options = needs_new_batch, options or {}
    if upload:
        run.name = upload.name or ""
        run.stored_files = [store_file(run.name, upload)]
    elif dataset:
        run.name = parse_dataset_name(dataset)
        run.dataset = {"name": run.name, "config": config, "split": split}
    else:
        run.name = ", ".join(path.name for path in paths).encode(errors="replace").decode()
        run.local_paths = [str(path.absolute()) for path in paths]
    run.save()
    for stale_import in _list_unfinished_imports().filter(created_at__lt=timezone.now() - DRAFT_LIFETIME):
        discard_import(stale_import)
    return run


def _get_target_batch(batch_name: str, kind: str) -> Batch | None:
    try:
        Batch._meta.get_field("name").clean(batch_name, None)
    except ValidationError as error:
        raise UserError(_("The batch's name: %(problem)s") % {"problem": error.messages[0]}) from None
    if batch := Batch.objects.filter(name=batch_name).first():
        check_not_archived(batch)
    elif kind == Import.Kind.VOTES:
        raise build_batch_not_found_error(batch_name)
    return batch


def _list_unfinished_imports() -> Any:
    return Import.objects.filter(report__isnull=True).exclude(job__state__in=Job.ACTIVE)


def get_import(import_id: int) -> Import:
    if run := Import.objects.select_related("batch", "job").filter(pk=import_id).first():
        return run
    raise NotFoundError(_("There is no such import."))


@transaction.atomic
def start_download(run: Import) -> None:
    """Queue a job that downloads `run.dataset`, so that it can be previewed."""
    run.job = start_job(fetch_dataset, by=run.created_by, import_id=run.pk)
    run.save(update_fields=["job"])


def preview_import(run: Import, **options: Any) -> ImportPreview:
    """Return the first `PREVIEW_ROW_COUNT` rows as they would be imported. They include the file's labels, so only
    admins may see them.
    """
    _require_draft(run)
    if run.kind != Import.Kind.ITEMS or not (run.stored_files or run.local_paths):
        raise ConflictError(_("This import has no items to preview."))
    run.options = options
    get_replaced_import(run)
    with open_items(run) as stream:
        table = stream.table
        rows = list(islice(stream.items, PREVIEW_ROW_COUNT)) if table is None or table.mapping["question"] else []
    if table is None:
        return ImportPreview(rows, [], {}, False, stream.read_context.notes)
    return ImportPreview(rows, table.columns, table.mapping, bool(table.label_columns), stream.read_context.notes)


def preview_votes(run: Import, **options: Any) -> dict[str, Any]:
    """Return the first votes of the draft `run` with their items' texts, and its raters with their accounts."""
    _require_draft(run)
    run.options = options
    get_replaced_import(run)
    return build_vote_preview(run)


@transaction.atomic
def start_import(
    run: Import, *, by: User | None, in_background: bool = True, batch_name: str = "", **options: Any
) -> Job:
    """Create the job for the draft `run`. `batch_name` renames the new batch that it will create.

    `options` for items: mapping, labels, raters. For votes: match, side. For both: encoding, sheet, and replace, the id
    of an import that this one replaces.
    """
    run = Import.objects.select_for_update().get(pk=run.pk)
    _require_draft(run)
    raters = options.get("raters")
    if raters is not None and not 1 <= raters <= MAX_RATERS:
        raise UserError(_("The votes per item must be from 1 to %(most)d.") % {"most": MAX_RATERS})
    if run.batch:
        validate_rater_count(run.batch, raters)
    elif run.needs_new_batch and batch_name:
        _get_target_batch(batch_name, run.kind)
        run.batch_name = batch_name
    check_batch_is_new(run)
    run.options, run.created_by = options, by
    get_replaced_import(run)
    run.job = (start_job if in_background else create_job)(run_import, by=by, batch=run.batch, import_id=run.pk)
    run.save(update_fields=["options", "created_by", "job", "batch_name"])
    return run.job


@transaction.atomic
def start_undo(run: Import, *, by: User | None, in_background: bool = True) -> Job:
    """Create the job that removes what `run` stored. Raise `ConflictError` if work depends on it."""
    run = Import.objects.select_for_update().get(pk=run.pk)
    check_undoable(run)
    run.job = (start_job if in_background else create_job)(run_undo, by=by, batch=run.batch, import_id=run.pk)
    run.save(update_fields=["job"])
    return run.job


def discard_import(run: Import) -> None:
    _require_draft(run)
    delete_stored_files(run)
    if run.has_votes:
        delete_imported_votes(run)
    with transaction.atomic():
        delete_cascade(Import.objects.filter(pk=run.pk))


def _require_draft(run: Import) -> None:
    if run.report is not None or run.is_running:
        raise ConflictError(_("This import has already started."))
