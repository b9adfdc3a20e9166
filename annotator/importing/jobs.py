import tempfile
from pathlib import Path
from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.importing import hub
from annotator.importing.files import delete_stored_files, store_file
from annotator.importing.import_lock import ImportLock
from annotator.importing.item_writer import import_items
from annotator.importing.models import Import
from annotator.importing.undo import undo_item_import, undo_vote_import
from annotator.importing.votes.vote_writer import import_votes
from mathvet.errors import NotFoundError
from mathvet.jobs.registry import register_job
from mathvet.jobs.runner import Progress


@register_job("import", gettext_noop("Importing"), subject="import:{import_id}")
def run_import(progress: Progress, import_id: int) -> dict[str, Any]:
    run = _get_import(import_id)
    # A worker may be killed after it stored the report, and before it released the lock or ended its job.
    if run.report is None or run.turn:
        _download_dataset(run, progress)
        (import_votes if run.kind == Import.Kind.VOTES else import_items)(run, progress)
    delete_stored_files(run)
    return {"id": run.pk, "batch": run.batch_name, **run.report, "rejections": run.list_rejections()}


@register_job("undo_import", gettext_noop("Undoing an import"), subject="import:{import_id}")
def run_undo(progress: Progress, import_id: int) -> dict[str, Any]:
    run, user = _get_import(import_id), progress.job.created_by
    if run.kind == Import.Kind.VOTES:
        undo_vote_import(run, by=user)
    else:
        lock = ImportLock(run, progress)
        try:
            lock.acquire_lock()
            undo_item_import(run, lock, by=user, own_job_id=progress.job.pk)
        finally:
            lock.release_lock()
    return {"id": run.pk, "batch": run.batch_name, "removed": run.report["imported"]}


@register_job("download_dataset", gettext_noop("Downloading a dataset"), subject="import:{import_id}")
def fetch_dataset(progress: Progress, import_id: int) -> None:
    _download_dataset(_get_import(import_id), progress)


def _get_import(import_id: int) -> Import:
    if run := Import.objects.filter(pk=import_id).first():
        return run
    raise NotFoundError(_("There is no such import."))


def _download_dataset(run: Import, progress: Progress) -> None:
    if run.stored_files or not run.dataset:
        return
    shards = hub.find_shards(**run.dataset)
    try:
        for index, file in enumerate(shards.files):
            progress.report_progress(index, len(shards.files))
            with (
                tempfile.TemporaryDirectory() as directory,
                hub.download_shard(shards, file, Path(directory)).open("rb") as content,
            ):
                run.stored_files.append(store_file(file, content))
        run.name = shards.description
        with transaction.atomic():
            progress.check_ownership()
            run.save(update_fields=["name", "stored_files"])
    except BaseException:
        delete_stored_files(run)
        raise
