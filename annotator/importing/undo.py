"""Undoes a finished import while nobody's work depends on it. Its record and its report are kept."""

from collections.abc import Iterator
from itertools import batched

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.batches.access import check_not_archived
from annotator.batches.models import Batch
from annotator.importing.import_lock import ImportLock
from annotator.importing.models import Import
from annotator.importing.raters import delete_unused_rater_accounts
from annotator.importing.records import list_item_imports
from annotator.items import lifecycle
from annotator.items.models import Item
from annotator.labelling.models import Serving, Vote
from annotator.labelling.settling import resettle_items
from mathvet.accounts.models import User
from mathvet.errors import ConflictError, NotFoundError
from mathvet.history.models import Event, Topic, record_event
from mathvet.jobs.models import Job

ITEMS_PER_TRANSACTION = 250


def get_replaced_import(run: Import) -> Import | None:
    """Return the import that `run` corrects, or None. Raise `UserError` if that import cannot be undone."""
    if not (import_id := run.options.get("replace")):
        return None
    replaced_import = Import.objects.filter(pk=import_id, batch=run.batch_id or 0, kind=run.kind).first()
    if replaced_import is None:
        raise NotFoundError(_("This batch has no import %(id)d of this kind to replace.") % {"id": import_id})
    if replaced_import.undone_at:
        message = _("Import %(id)d was already undone or corrected, so it cannot be replaced.")
        raise ConflictError(message % {"id": import_id})
    check_undoable(replaced_import, own_job_id=run.job_id)
    return replaced_import


def check_undoable(run: Import, *, own_job_id: int | None = None) -> None:
    """Raise `ConflictError`, naming the cause, unless `run` can be undone now."""
    if run.report is None:
        raise ConflictError(_("This import has not finished, so there is nothing to undo."))
    if run.undone_at:
        raise ConflictError(_("This import has already been undone."))
    batch = Batch.objects.get(pk=run.batch_id or 0)
    check_not_archived(batch)
    if not run.report["imported"]:
        return
    if run.first_row is None and not run.has_votes:
        raise ConflictError(_("This import cannot be undone, because what it stored was not recorded."))
    if run.kind == Import.Kind.ITEMS:
        _check_last_rows(run, batch, own_job_id)
    if dependent_work := [f"{name}: {count}" for name, count in _count_dependent_work(run, batch) if count]:
        message = _("This import cannot be undone, because work depends on it. %(work)s.")
        raise ConflictError(message % {"work": "; ".join(dependent_work)})


def _check_last_rows(run: Import, batch: Batch, own_job_id: int | None) -> None:
    if run.rows.stop != batch.size:
        later_import = list_item_imports(batch).last() or run
        message = _("Later rows are numbered after this import's. Undo import %(id)d (%(file)s) first.")
        raise ConflictError(message % {"id": later_import.pk, "file": later_import.name[:80]})
    active_jobs = Job.objects.filter(batch_id=batch.pk, state__in=Job.ACTIVE)
    if job := active_jobs.exclude(pk__in=[own_job_id or 0, run.job_id or 0]).first():
        raise ConflictError(_("A job is using the batch: %(job)s. Wait for it, or cancel it.") % {"job": _(job.title)})


def _list_affected_items(run: Import, batch: Batch) -> QuerySet[Item]:
    if run.kind == Import.Kind.ITEMS:
        return batch.item_set.filter(row__gte=run.rows.start, row__lt=run.rows.stop)
    return Item.objects.filter(pk__in=batch.votes.filter(import_id=run.pk).values("item"))


def _count_dependent_work(run: Import, batch: Batch) -> Iterator[tuple[str, int]]:
    items = _list_affected_items(run, batch)
    if run.kind == Import.Kind.ITEMS:
        votes = batch.votes.filter(item__row__gte=run.rows.start, item__row__lt=run.rows.stop)
        yield _("Votes cast here"), votes.filter(import_id=None).count()
        yield _("Votes from a later import"), votes.filter(import_id__isnull=False).exclude(import_id=run.pk).count()
    else:
        own_servings = Serving.objects.filter(
            item=OuterRef("item"), user=OuterRef("annotator"), state=Serving.State.VOTED
        )
        yield _("Votes cast here"), batch.votes.filter(Exists(own_servings), import_id=run.pk).count()
    events = Event.objects.filter(batch_id=batch.pk, topic__in=[Topic.DECISION, Topic.FIX], actor__isnull=False)
    yield (
        _("Items that were reviewed"),
        items.filter(pk__in=events.filter(at__gte=run.created_at).values("item_id")).count(),
    )
    for path in settings.MATHVET_IMPORT_DEPENDENTS:
        yield from import_string(path)(run, items)


def undo_item_import(run: Import, lock: ImportLock, *, by: User | None, own_job_id: int) -> None:
    """Hide the items of `run` in one transaction, then delete them. The caller holds `lock`. It is idempotent."""
    with lock.open_transaction() as batch:
        run.refresh_from_db()
        if not run.undone_at:
            hide_imported_items(run, batch, by=by, own_job_id=own_job_id)
    delete_hidden_items(run, lock)


def lock_undoable_import(run: Import, batch: Batch, *, own_job_id: int | None = None) -> None:
    """Lock the items that `run` affects, so that no work on them can begin, then check that it can be undone."""
    Item.objects.filter(pk__in=lifecycle.lock_items(_list_affected_items(run, batch)).values("pk")).count()
    run.refresh_from_db()
    check_undoable(run, own_job_id=own_job_id)


def hide_imported_items(run: Import, batch: Batch, *, by: User | None, own_job_id: int) -> None:
    """Mark `run` as undone and decrease `batch.size`. Call it in a transaction of the batch's `ImportLock`."""
    lock_undoable_import(run, batch, own_job_id=own_job_id)
    if run.item_count:
        batch.size = run.rows.start
        batch.save(update_fields=["size"])
        # Later imports that stored no item refer to these rows as duplicates.
        batch.imports.filter(first_row__gt=batch.size, undone_at=None).update(undone_at=timezone.now())
    mark_undone(run, by)


def delete_hidden_items(run: Import, lock: ImportLock) -> None:
    """Delete the hidden items of the undone `run`, and the accounts and shared data that only they used."""
    lock.delete_unfinished_rows()
    delete_unused_rater_accounts(run)
    with transaction.atomic():
        for cleanup_path in settings.MATHVET_AFTER_DELETING_BATCH:
            import_string(cleanup_path)()


def undo_vote_import(run: Import, *, by: User | None) -> None:
    """Delete the votes of `run`. It reports no progress, so that it cannot be cancelled halfway."""
    if not run.undone_at:
        check_undoable(run)
        delete_imported_votes(run)
        with transaction.atomic():
            mark_undone(run, by)


def delete_imported_votes(run: Import) -> None:
    """Delete the votes and the unused accounts that `run` stored, and settle their items again."""
    if (batch := Batch.objects.filter(pk=run.batch_id or 0).first()) is None:
        return
    item_ids = sorted(set(batch.votes.filter(import_id=run.pk).values_list("item", flat=True).iterator()))
    for chunk in batched(item_ids, ITEMS_PER_TRANSACTION):
        with transaction.atomic():
            lifecycle.lock_item_ids(chunk)
            Vote.objects.filter(item__in=chunk, import_id=run.pk).delete()
            resettle_items(batch, chunk)
    delete_unused_rater_accounts(run)
    Import.objects.filter(pk=run.pk, report__isnull=True).update(has_votes=False)


def mark_undone(run: Import, by: User | None) -> None:
    run.undone_at = timezone.now()
    run.save(update_fields=["undone_at"])
    summary = gettext_noop("Undid an import")
    record_event(by, Topic.IMPORT, summary, batch=run.batch, file=run.name, imported=run.report["imported"])
