"""Derives the settings of a batch from the first rows of its first import."""

from collections.abc import Sequence

from annotator.batch_settings.actions import update_batch
from annotator.batches.models import Batch
from annotator.importing.history_writer import infer_rater_count
from annotator.importing.import_lock import ImportLock
from annotator.importing.models import Import
from annotator.importing.readers import Rejection
from annotator.importing.sources import NewItem
from annotator.taxonomy import list_default_settings


class BatchDefaults:
    def __init__(self, run: Import, lock: ImportLock) -> None:
        self._run, self._lock = run, lock
        self._enabled_settings: list[str] = []
        self._previous_rater_count: int | None = None

    def apply_settings(self, rows: Sequence[NewItem | Rejection]) -> Batch:
        """Turn on the sides that `rows` call for, adopt an export's votes per item, and return the batch."""
        items = [row for row in rows if isinstance(row, NewItem)]
        judgements = [item.labels for item in items if item.labels is not None and item.uses_labels]
        rater_count = None if self._run.options.get("raters") else infer_rater_count(rows)
        with self._lock.open_transaction() as batch:
            if settings := [name for name in list_default_settings(items, judgements) if not getattr(batch, name)]:
                for name in settings:
                    setattr(batch, name, True)
                batch.save(update_fields=settings)
                self._enabled_settings += settings
            # The votes of an import that is being corrected must keep their seats.
            if rater_count and rater_count != batch.raters and not batch.votes.exists():
                self._previous_rater_count = self._previous_rater_count or batch.raters
                batch = update_batch(batch, by=self._run.created_by, raters=rater_count)
        return batch

    def restore_settings(self) -> None:
        """Revert `apply_settings` after the import failed. Its rows must already be deleted."""
        with self._lock.open_transaction() as batch:
            for name in self._enabled_settings:
                setattr(batch, name, False)
            batch.save(update_fields=self._enabled_settings)
            if self._previous_rater_count:
                update_batch(batch, by=self._run.created_by, raters=self._previous_rater_count)
