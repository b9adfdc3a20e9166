"""A per-batch lock that serializes imports, because each one appends rows after the batch's last row."""

import contextlib
import secrets
import time
from collections.abc import Iterator

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from annotator.batch_settings.actions import create_batch, delete_batch, update_batch
from annotator.batches.access import check_not_archived
from annotator.batches.models import Batch
from annotator.importing.models import Fingerprints, Import
from mathvet.db.deletion import delete_cascade
from mathvet.errors import ConflictError
from mathvet.jobs.models import Job
from mathvet.jobs.runner import HEARTBEAT_INTERVAL, Progress

HEARTBEAT_TIMEOUT = 2.5 * HEARTBEAT_INTERVAL
DELETE_CHUNK_SIZE = 1000


class ImportLock:
    def __init__(self, run: Import, progress: Progress) -> None:
        self._run, self._progress, self._token = run, progress, secrets.token_hex(16)

    def acquire_lock(self) -> Batch:
        """Block until the lock is acquired, delete the rows that an interrupted import left, and return the batch."""
        while (batch := self._try_acquire_lock()) is None:
            time.sleep(0.25)
        self.delete_unfinished_rows()
        return batch

    @contextlib.contextmanager
    def open_transaction(self) -> Iterator[Batch]:
        """Yield the current batch inside a transaction. Raise `ConflictError` if this import no
        longer holds the lock.
        """
        with transaction.atomic():
            batch = Batch.objects.select_for_update(no_key=True).filter(pk=self._run.batch_id or 0).first()
            if batch is None or not Import.objects.filter(pk=self._run.pk, turn=self._token).exists():
                raise ConflictError(_("The import was interrupted, and nothing of it was kept. Start it again."))
            yield batch

    def abort_import(self) -> None:
        """Delete the unfinished rows and release the lock. Also delete the batch if it was created only for this
        import.
        """
        with contextlib.suppress(ConflictError):
            self.delete_unfinished_rows()
            with self.open_transaction() as batch:
                import_queryset = Import.objects.filter(pk=self._run.pk)
                import_queryset.update(turn=None)
                if (
                    self._run.made_batch
                    and self._run.finished_at is None
                    and not batch.size
                    and batch.imports.count() == 1
                    and not self._is_job_requeued()
                ):
                    import_queryset.update(batch=None, made_batch=False)
                    self._progress.update_job(batch_id=None)
                    delete_batch(batch, batch.name, by=self._run.created_by)

    def release_lock(self) -> None:
        Import.objects.filter(pk=self._run.pk, turn=self._token).update(turn=None)

    def _is_job_requeued(self) -> bool:
        """Return whether the job was requeued, in which case another attempt needs the batch."""
        job = self._progress.job
        active_jobs = Job.objects.filter(pk=job.pk, state__in=Job.ACTIVE)
        return active_jobs.exclude(state=Job.State.RUNNING, attempt=job.attempt).exists()

    @transaction.atomic
    def _try_acquire_lock(self) -> Batch | None:
        run = self._run
        batch = self._get_or_create_batch()
        self._progress.check_ownership()
        lock_holders = batch.imports.filter(turn__isnull=False).exclude(pk=run.pk)
        if lock_holders.filter(
            job__state=Job.State.RUNNING, job__alive_at__gt=timezone.now() - HEARTBEAT_TIMEOUT
        ).exists():
            return None
        lock_holders.update(turn=None)
        if run.report is None and (raters := run.options.get("raters")) and raters != batch.raters:
            validate_rater_count(batch, raters)
            batch = update_batch(batch, by=run.created_by, raters=raters)
        run.batch, run.turn = batch, self._token
        run.save(update_fields=["batch", "turn", "made_batch"])
        self._progress.update_job(batch_id=batch.pk)
        return batch

    def _get_or_create_batch(self) -> Batch:
        run = self._run
        lookup = {"pk": run.batch_id} if run.batch_id else {"name": run.batch_name}
        if batch := Batch.objects.select_for_update(no_key=True).filter(**lookup).first():
            check_not_archived(batch)
            check_batch_is_new(run)
            return batch
        run.made_batch = True
        settings = {"raters": run.options["raters"]} if run.options.get("raters") else {}
        return create_batch(run.batch_name, by=run.created_by, **settings)

    def delete_unfinished_rows(self) -> None:
        while True:
            with self.open_transaction() as batch:
                unfinished_items = batch.item_set.filter(row__gte=batch.size)
                last_row = unfinished_items.order_by("-row").values_list("row", flat=True).first()
                if last_row is None:
                    Fingerprints.objects.filter(batch=batch, first_row__gte=batch.size).delete()
                    return
                start_time = time.monotonic()
                delete_cascade(batch.item_set.filter(row__gte=max(batch.size, last_row - DELETE_CHUNK_SIZE)))
            # on SQLite, votes can be written only between these transactions
            time.sleep(time.monotonic() - start_time)


def check_batch_is_new(run: Import) -> None:
    if run.needs_new_batch and not run.batch_id and Batch.objects.filter(name=run.batch_name).exists():
        message = _("A batch called “%(name)s” was created after this file was uploaded. Choose another name.")
        raise ConflictError(message % {"name": run.batch_name})


def validate_rater_count(batch: Batch, raters: int | None) -> None:
    if raters and batch.size and raters != batch.raters:
        message = _("The batch “%(name)s” takes %(raters)d votes per item. Change that in its settings.")
        raise ConflictError(message % {"name": batch.name, "raters": batch.raters})
