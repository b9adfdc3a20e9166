"""Pushes an export to the Hub, from the site or from the command line."""

import shutil
import zipfile
from pathlib import Path
from typing import Any

from django.core.files.storage import default_storage
from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from mathvet.accounts.models import User
from mathvet.db.frozen import UnreadableSecret
from mathvet.errors import UserError
from mathvet.jobs.actions import start_job
from mathvet.jobs.models import Job
from mathvet.jobs.registry import register_job
from mathvet.jobs.runner import Progress, ProgressCallback
from mathvet.roles import Role, check_role
from review.exports.actions import (
    check_export_ready,
    export_to_path,
    get_export,
    record_export_event,
    reveal_exported_labels,
)
from review.exports.export_request import ExportRequest
from review.exports.hub import check_repository, check_token, get_local_token, push_directory
from review.exports.hub_token import delete_token
from review.exports.jobs import get_temporary_directory
from review.exports.models import Export


def _check_push_arguments(format: str, repository: str) -> None:
    if format != "hf":
        raise UserError(_("Only the format hf can be pushed to the Hub."))
    check_repository(repository)


def start_push(export: Export, repository: str, *, by: User, token: str = "", public: bool = False) -> Job:
    """Queue a job that pushes `export` to `repository`. If `token` is empty, the worker uses its local token."""
    check_role(by, Role.ADMIN)
    _check_push_arguments(export.format, repository)
    check_export_ready(export)
    if token:
        check_token(token)
    with transaction.atomic():
        push_job = start_job(
            push_export, by=by, export_id=export.pk, repository=repository, public=public, has_token=bool(token)
        )
        Export.objects.filter(pk=export.pk).update(push=push_job, hub_token=token)
        summary = gettext_noop("Started a push to the Hub")
        record_export_event(export.batches.all(), by, summary, export=export.pk, repository=repository, public=public)
    return push_job


@register_job(
    "push_export",
    gettext_noop("Pushing to the Hub"),
    subject="push:{export_id}",
    conflict_message=gettext_noop("This export is being pushed already."),
)
def push_export(progress: Progress, export_id: int, repository: str, public: bool, has_token: bool) -> dict[str, Any]:
    export = get_export(export_id)
    token = export.hub_token if has_token else get_local_token()
    if isinstance(token, UnreadableSecret):
        raise UserError(
            _("The token was encrypted with another secret key. Push again, with one secret key on every machine.")
        )
    if not token:
        raise UserError(_("The push was interrupted, and its token is forgotten. Push again."))
    temporary_directory = get_temporary_directory(export, f"push-{progress.job.pk}")
    try:
        with default_storage.open(export.file) as file, zipfile.ZipFile(file) as archive:
            archive.extractall(temporary_directory)
        if progress.job.created_by:
            reveal_exported_labels(export, progress.job.created_by)
        progress.check_ownership()
        return push_directory(temporary_directory, repository, token, public=public)
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)
        if progress.update_job():  # this attempt still owns the job, so no other attempt needs the token
            delete_token(export_id, progress.job.pk)


def export_and_push_dataset(
    export_request: ExportRequest,
    output_path: Path,
    repository: str,
    report_progress: ProgressCallback,
    *,
    public: bool,
) -> dict[str, Any]:
    """Export to `output_path`, then push that directory to `repository`. Used by the command."""
    _check_push_arguments(export_request.format, repository)
    token = get_local_token()
    summary = export_to_path(export_request, output_path, report_progress)
    push_result = push_directory(Path(summary["path"]), repository, token, public=public)
    record_export_event(
        export_request.batches, None, gettext_noop("Pushed to the Hub"), repository=repository, public=public
    )
    return summary | {"pushed": push_result}
