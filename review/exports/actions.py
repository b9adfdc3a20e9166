import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.batches.models import Batch
from annotator.items.models import IMPORT_COMMITTED, Item
from annotator.labelling.visibility import (
    BatchRows,
    reveal_labels,
)
from mathvet.accounts.models import User
from mathvet.atomic_write import check_not_site_file, write_atomically
from mathvet.errors import ConflictError, NotFoundError, UserError
from mathvet.history.models import Event, Topic, record_event
from mathvet.jobs.actions import cancel_jobs, start_job
from mathvet.jobs.models import Job
from mathvet.jobs.runner import ProgressCallback
from mathvet.roles import Role, check_role
from review.exports.export_request import LICENCES, NO_LICENCE, ExportRequest, Selection
from review.exports.formats import FORMATS
from review.exports.jobs import delete_export_files, generate_export
from review.exports.models import Export
from review.exports.writer import build_export_summary, write_export
from sandbox.verifiers.tasks.models import Task

ItemsOrIds = QuerySet[Item] | Iterable[int]
_IDS_PER_QUERY = 5000


def build_export_request(
    batches: Sequence[Batch], format: str, licence: str = NO_LICENCE, items: ItemsOrIds | None = None
) -> ExportRequest:
    """Validate the arguments and return an ExportRequest.

    `items`, a queryset or item ids, limits the export to their rows. Any version of a row selects all its versions.
    """
    for value, choices in ((format, FORMATS), (licence, LICENCES)):
        if value not in choices:
            raise UserError(_("Choose one of these: %(choices)s.") % {"choices": ", ".join(choices)})
    batches = list(dict.fromkeys(batches))
    selection = None if items is None else _build_selection(batches, items)
    if selection is not None:
        batches = [batch for batch in batches if str(batch.pk) in selection]
    if not any(batch.size for batch in batches):
        raise UserError(_("There are no items to export."))
    if FORMATS[format].requires_tasks and not Task.objects.filter(batch__in=batches).exists():
        raise UserError(_("There are no tasks to export. Choose another format."))
    return ExportRequest(batches, format, licence, selection)


def _build_selection(batches: Sequence[Batch], items: ItemsOrIds) -> Selection:
    exportable_items = Item.objects.filter(IMPORT_COMMITTED, batch__in=batches)
    rows_by_batch: dict[str, set[int]] = defaultdict(set)
    if isinstance(items, QuerySet):
        for batch_id, row in (
            exportable_items.filter(pk__in=items.values_list("pk", flat=True)).values_list("batch", "row").iterator()
        ):
            rows_by_batch[str(batch_id)].add(row)
    else:
        for pending_ids in map(set, batched(items, _IDS_PER_QUERY)):
            for pk, batch_id, row in exportable_items.filter(pk__in=pending_ids).values_list("pk", "batch", "row"):
                rows_by_batch[str(batch_id)].add(row)
                pending_ids.remove(pk)
            if pending_ids:
                raise UserError(_("Item %(id)d is not in the batches to export.") % {"id": min(pending_ids)})
    return {batch_id: sorted(rows) for batch_id, rows in rows_by_batch.items()}


def start_export(
    batches: Sequence[Batch],
    format: str,
    *,
    by: User,
    licence: str = NO_LICENCE,
    items: ItemsOrIds | None = None,
    idempotency_key: str | None = None,
) -> Export:
    """Create an export and start its job. Calls with one `idempotency_key`, even concurrent ones, return one export."""
    check_role(by, Role.ADMIN)
    export_request = build_export_request(batches, format, licence, items)
    try:
        return _create_export(export_request, by, idempotency_key)
    except IntegrityError:
        if idempotency_key and (export := Export.objects.filter(idempotency_key=idempotency_key).first()):
            return export
        raise


@transaction.atomic
def _create_export(export_request: ExportRequest, by: User, idempotency_key: str | None) -> Export:
    batches = export_request.batches
    export = Export.objects.create(
        batch_names=[batch.name for batch in batches],
        format=export_request.format,
        licence=export_request.licence,
        selection=export_request.selection,
        idempotency_key=idempotency_key,
    )
    export.batches.set(batches)
    batch_ids = [batch.pk for batch in batches]
    export.job = start_job(generate_export, by=by, batch=batches[0], export_id=export.pk, batch_ids=batch_ids)
    export.save(update_fields=["job"])
    record_export_event(batches, by, gettext_noop("Started an export"), export=export.pk, format=export.format)
    return export


def export_to_path(
    export_request: ExportRequest, output_path: Path, report_progress: ProgressCallback
) -> dict[str, Any]:
    """Write the export to `output_path` and return its summary. Used by the command; no copy is kept in storage."""
    output_path = output_path.expanduser().resolve()
    check_not_site_file(output_path)
    is_directory = FORMATS[export_request.format].is_directory
    with write_atomically(output_path, is_directory=is_directory, is_replaceable=_is_earlier_export) as temporary_path:
        reader = write_export(export_request, temporary_path, report_progress)
        digest = {} if is_directory else {"sha256": _compute_digest(temporary_path)}
    record_export_event(
        export_request.batches,
        None,
        gettext_noop("Exported to a file"),
        format=export_request.format,
        path=str(output_path),
        **digest,
    )
    return build_export_summary(reader) | {"path": str(output_path)}


def _compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_earlier_export(path: Path) -> bool:
    """Return whether the file at `path` is empty, or an export to that path that nobody has changed since."""
    status = path.stat()
    if not status.st_size:
        return True
    events = Event.objects.filter(topic=Topic.EXPORT, summary="Exported to a file")
    exports = [(at, details) for at, details in events.values_list("at", "details") if details["path"] == str(path)]
    # An event of version 0.1 has no digest, and was recorded just after the file was written.
    if any("sha256" not in details and 0 <= at.timestamp() - status.st_mtime < 10 for at, details in exports):
        return True
    return bool(exports) and _compute_digest(path) in {details.get("sha256") for _at, details in exports}


def record_export_event(batches: Iterable[Batch], by: User | None, summary: str, **details: Any) -> None:
    for batch in list(batches) or [None]:  # type: ignore[list-item]
        record_event(by, Topic.EXPORT, summary, batch=batch, **details)


def _get_export_queryset() -> QuerySet[Export]:
    return Export.objects.select_related("job__created_by", "push").defer("selection")


def list_exports(batch: Batch) -> QuerySet[Export]:
    """Return the exports of `batch`, newest first."""
    return _get_export_queryset().filter(batches=batch).order_by("-id")


def get_export(export_id: int) -> Export:
    if export := _get_export_queryset().filter(pk=export_id).first():
        return export
    raise NotFoundError(_("There is no such export."))


def check_export_ready(export: Export) -> None:
    if not export.file:
        raise ConflictError(_("This export has no file, as its job has not finished."))
    if not default_storage.exists(export.file):
        raise NotFoundError(_("This export's file is no longer in the site's storage. Export again."))


def download_export(export: Export, *, by: User) -> tuple[File, str]:
    """Return the open file and its download filename."""
    check_role(by, Role.ADMIN)
    check_export_ready(export)
    reveal_exported_labels(export, by)
    record_export_event(
        export.batches.all(), by, gettext_noop("Downloaded an export"), export=export.pk, format=export.format
    )
    stem = re.sub(r"[^\w.]+", "-", "-".join(export.batch_names))[:60].strip("-.") or "export"
    return default_storage.open(export.file), f"{stem}-{export.format}-{export.pk}{FORMATS[export.format].suffix}"


def reveal_exported_labels(export: Export, user: User) -> None:
    """Record that `user` has seen the labels of every exported row: even a row with no vote has its source labels."""
    for batch in export.batches.all():
        row_count = export.batch_sizes.get(str(batch.pk), batch.size)
        rows = range(row_count) if export.selection is None else export.selection[str(batch.pk)]
        reveal_labels(user, BatchRows(batch, rows))


def delete_export(export: Export, *, by: User) -> None:
    check_role(by, Role.ADMIN)
    _delete_export(export, by)


def delete_batch_exports(batch: Batch, by: User | None) -> None:
    """Delete every export that contains rows of `batch`, which is about to be deleted."""
    for export in list_exports(batch):
        _delete_export(export, by)


@transaction.atomic
def _delete_export(export: Export, by: User | None) -> None:
    # Cancel first, so that a job that finishes concurrently has either already saved `export.file` or never will.
    cancel_jobs(Job.objects.filter(pk__in=filter(None, [export.job_id, export.push_id])))
    record_export_event(
        export.batches.all(), by, gettext_noop("Deleted an export"), export=export.pk, format=export.format
    )
    Export.objects.filter(pk=export.pk).delete()
    attempt_count = Job.objects.get(pk=export.job_id or 0).attempt
    transaction.on_commit(lambda: delete_export_files(export, attempt_count))
