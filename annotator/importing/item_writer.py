"""Inserts an import's items in short transactions, then makes them all visible by updating `batch.size`."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.batches.models import Batch
from annotator.importing.batch_defaults import BatchDefaults
from annotator.importing.chunks import Chunk, iter_chunks, prefetch_chunks
from annotator.importing.duplicates import DuplicateFilter
from annotator.importing.facets import extract_facets
from annotator.importing.file_labels import is_complete
from annotator.importing.files import ItemStream, list_file_names, open_items
from annotator.importing.history_writer import HistoryWriter
from annotator.importing.import_lock import ImportLock
from annotator.importing.models import Fingerprints, Import, LabelUse
from annotator.importing.raters import delete_unused_rater_accounts, transfer_rater_accounts
from annotator.importing.readers import Rejection
from annotator.importing.readers.rows import decode_json, encode_json
from annotator.importing.records import DUPLICATE, IMPORTED, REJECTED, list_item_imports
from annotator.importing.reports import build_empty_import_error, store_rejections
from annotator.importing.sources import NewItem
from annotator.importing.staging import STAGING_OFFSET, swap_staged_rows
from annotator.importing.undo import delete_hidden_items, get_replaced_import, hide_imported_items
from annotator.items import lifecycle
from annotator.items.models import Content
from annotator.rendering import split_steps
from annotator.taxonomy import (
    PRESENCE_COLUMNS,
    Labels,
    build_presence_values,
    list_batch_sides,
    list_text_sides,
    validate_labels,
)
from mathvet.db.bulk import escape_optional_text, insert_rows
from mathvet.db.deletion import delete_cascade
from mathvet.db.frozen import generate_position
from mathvet.db.request_priority import yield_to_requests
from mathvet.errors import ConflictError, UserError
from mathvet.history.models import Topic, record_event
from mathvet.jobs.runner import Progress

PROGRESS_STEPS = 1000
ITEM_COLUMNS = ("row", *PRESENCE_COLUMNS, "traits", "position")
CONTENT_COLUMNS = ("item_id", "question", "answer", "reference_answer", "fixed_steps", "source_id", "source")


def import_items(run: Import, progress: Progress) -> None:
    lock = ImportLock(run, progress)
    if run.report is None:
        _store_items(run, progress, lock)
    else:
        lock.acquire_lock()
    if run.turn:  # a correction keeps the lock until the replaced items are deleted
        try:
            delete_hidden_items(run, lock)
        finally:
            lock.release_lock()


def _store_items(run: Import, progress: Progress, lock: ImportLock) -> None:
    """Store all items of `run` and its report, or leave the batch unchanged."""
    defaults = BatchDefaults(run, lock)
    try:
        batch = lock.acquire_lock()
        run.rejected_rows.all().delete()
        delete_cascade(run.files.all())
        with contextlib.closing(writer := _ItemWriter(run, progress, lock, defaults, batch)):
            writer.write_files()
    except BaseException:
        with contextlib.suppress(UserError):
            lock.delete_unfinished_rows()
            defaults.restore_settings()
        lock.abort_import()
        if Import.objects.filter(pk=run.pk, turn=None, report__isnull=True).exists():
            delete_cascade(run.files.all())
            delete_unused_rater_accounts(run)
        raise


class _ItemWriter:
    def __init__(
        self, run: Import, progress: Progress, lock: ImportLock, defaults: BatchDefaults, batch: Batch
    ) -> None:
        self.run, self.progress, self.lock, self.defaults = run, progress, lock, defaults
        self.replaced_import = replaced_import = get_replaced_import(run)
        self.replaced_rows = replaced_import.rows if replaced_import else range(0)
        self.row_offset = STAGING_OFFSET if self.replaced_rows else 0
        self.first_row = self.next_row = batch.size - len(self.replaced_rows)
        self.next_index, self.sides = 0, list_batch_sides(batch)
        self.label_use = run.options.get("labels", "")
        self.counts: Counter[str] = Counter()
        self.notes: list[str] = []
        self.mapping: dict[str, str] = {}
        self.history_writer = HistoryWriter(run)
        self.unchecked_imports = list(list_item_imports(batch).filter(first_row__lt=self.first_row))
        fingerprints = Fingerprints.objects.filter(batch=batch, first_row__lt=self.first_row)
        self.duplicate_filter = DuplicateFilter(fingerprints.values_list("first_row", "digests").iterator(50))

    def close(self) -> None:
        self.duplicate_filter.close()

    def write_files(self) -> None:
        names = list_file_names(self.run)
        for index, name in enumerate(names):
            with open_items(self.run, index) as stream, ThreadPoolExecutor(1, "import-reader") as executor:
                if stream.table:
                    stream.table.validate_columns()
                    self.mapping = self.mapping or stream.table.mapping
                with self.lock.open_transaction():
                    self.file, self.next_index = self.run.files.create(name=name), 0
                for chunk in prefetch_chunks(iter_chunks(stream.items), executor):
                    self._write_chunk(chunk, stream, name if len(names) > 1 else "")
                    completed_steps = int((index + stream.read_context.fraction_read) * PROGRESS_STEPS)
                    self.progress.report_progress(completed_steps, len(names) * PROGRESS_STEPS)
                self.notes += stream.read_context.notes
                self._record_schema(stream)
        if not self.counts["imported"] + self.counts["duplicates"]:
            raise build_empty_import_error(self.run)
        self._finish_import()

    def _record_schema(self, stream: ItemStream) -> None:
        self.file.schema = stream.read_context.schema | {
            "columns": list(stream.table.column_names) if stream.table else []
        }
        self.file.mappings = list(stream.table.used_mappings.values()) if stream.table else []
        with self.lock.open_transaction():
            self.file.save(update_fields=["schema", "mappings"])

    def _check_duplicates(self, rows: list[int], stream: ItemStream) -> None:
        """Raise `ConflictError` if this import reads one of the existing `rows` differently from its own import."""
        for earlier_import in [run for run in self.unchecked_imports if any(row in run.rows for row in rows)]:
            self.unchecked_imports.remove(earlier_import)
            mapping = stream.table.mapping if stream.table else {}
            earlier_mapping = earlier_import.report.get("mapping", {})
            explicit_fields = {*self.run.options.get("mapping", ()), *earlier_import.options.get("mapping", ())}
            has_other_labels = self.label_use not in ("", earlier_import.options.get("labels") or LabelUse.IGNORE)
            if has_other_labels or any(mapping.get(field) != earlier_mapping.get(field) for field in explicit_fields):
                message = _(
                    "Import %(id)d stored rows of this file with another mapping or use of labels, so nothing was "
                    "changed. To correct that import, choose Correct on its page, or pass --replace %(id)d."
                )
                raise ConflictError(message % {"id": earlier_import.pk})

    def _write_chunk(self, chunk: Chunk, stream: ItemStream, file: str) -> None:
        if not self.next_row:
            self.sides = list_batch_sides(self.defaults.apply_settings(chunk))
        validated_rows = [self._validate_wrong_step(row) for row in chunk]
        rejections = [row for row in validated_rows if isinstance(row, Rejection)]
        valid_items = [row for row in validated_rows if isinstance(row, NewItem)]
        repeated_rows, digests = self.duplicate_filter.find_duplicates(valid_items, self.next_row)
        items = [item for item, row in zip(valid_items, repeated_rows, strict=True) if row is None]
        duplicated_rows = [row for row in repeated_rows if row is not None]
        if not self.label_use and any(item.uses_labels for item in valid_items):
            self.label_use = LabelUse.FINAL.value
        self._check_duplicates(duplicated_rows, stream)
        item_outcomes = (IMPORTED if row is None else DUPLICATE for row in repeated_rows)
        outcomes = "".join(REJECTED if isinstance(row, Rejection) else next(item_outcomes) for row in validated_rows)
        verdicts = [self._build_verdict(item) for item in items]
        plain_verdicts = [None if item.history else verdict for item, verdict in zip(items, verdicts, strict=True)]
        # Prepare all values before the transaction, because on SQLite it blocks votes.
        stored_row = self.next_row + self.row_offset
        item_rows = [_build_item_values(row, item) for row, item in enumerate(items, stored_row)]
        contents = [_build_content_values(item) for item in items]
        yield_to_requests()
        with self.lock.open_transaction() as batch:
            store_rejections(self.run, rejections, file)
            self.file.row_outcomes.create(
                first_index=self.next_index, first_row=self.next_row, outcomes=outcomes, duplicated_rows=duplicated_rows
            )
            lifecycle.insert_items(
                batch, ITEM_COLUMNS, item_rows, plain_verdicts, as_gold=self.label_use == LabelUse.GOLD
            )
            ids = list(batch.item_set.filter(row__gte=stored_row).order_by("row").values_list("pk", flat=True))
            insert_rows(Content, CONTENT_COLUMNS, [(pk, *content) for pk, content in zip(ids, contents, strict=True)])
            if items:
                Fingerprints.objects.create(batch=batch, first_row=stored_row, digests=digests)
            if histories := {pk: item.history for pk, item in zip(ids, items, strict=True) if item.history}:
                self.history_writer.store_histories(batch, histories)
            if items and stream.source:
                stream.source.store_records(list(zip(ids, items, strict=True)))
        self.next_row += len(items)
        self.next_index += len(chunk)
        self.counts.update(
            imported=len(items),
            rejected=len(rejections),
            duplicates=len(chunk) - len(items) - len(rejections),
            verdicts=len(verdicts) - verdicts.count(None),
            histories=len(histories),
            used_labels=sum(item.labels is not None and item.uses_labels for item in items),
            unused_labels=sum(item.labels is not None and not item.uses_labels for item in items),
        )

    def _build_verdict(self, item: NewItem) -> Labels | None:
        if not (item.uses_labels and item.labels and is_complete(item.labels, list_text_sides(item, self.sides))):
            return None
        return item.labels.restrict_to_sides(self.sides)

    def _validate_wrong_step(self, row: NewItem | Rejection) -> NewItem | Rejection:
        """Reject `row` if its verdict's `wrong_step` is out of range. Otherwise store its steps, so that their
        numbering is fixed.
        """
        if isinstance(row, Rejection) or not row.labels or row.labels.wrong_step is None:
            return row
        if (verdict := self._build_verdict(row)) is None:
            return row
        steps = row.steps or split_steps(row.answer or "")
        try:
            validate_labels(verdict, list_text_sides(row, self.sides), step_count=len(steps))
        except UserError as error:
            return Rejection(row.line, str(error), (row.deduplication_key or row.source).decode())
        return row._replace(steps=steps)

    def _finish_import(self) -> None:
        counts = {name: self.counts[name] for name in ("imported", "duplicates", "rejected", "verdicts")}
        notes = list(dict.fromkeys([*self.notes, *self._iter_label_notes()]))
        with self.lock.open_transaction() as batch:
            self.progress.check_ownership()
            if self.replaced_import:
                hide_imported_items(
                    self.replaced_import, batch, by=self.run.created_by, own_job_id=self.progress.job.pk
                )
                transfer_rater_accounts(self.replaced_import, self.run)
            if self.replaced_rows:
                swap_staged_rows(batch, self.replaced_rows, range(self.first_row, self.next_row))
            else:
                self.run.turn = None
            batch.size = self.next_row
            batch.save(update_fields=["size"])
            self.run.report = {**counts, "mapping": self.mapping, "notes": notes}
            self.run.options["labels"] = self.label_use
            self.run.first_row, self.run.item_count = self.first_row, counts["imported"]
            self.run.finished_at = timezone.now()
            self.run.save(update_fields=["report", "options", "turn", "first_row", "item_count", "finished_at"])
            summary = gettext_noop("Imported items")
            record_event(self.run.created_by, Topic.IMPORT, summary, batch=batch, file=self.run.name, **counts)

    def _iter_label_notes(self) -> Iterator[str]:
        if unused_count := self.counts["unused_labels"]:
            note = _("Rows with labels of their own: %(count)d. The labels were kept in the source rows only.")
            yield note % {"count": unused_count}
        if self.label_use in ("", LabelUse.IGNORE):
            return
        labelled_count = self.counts["used_labels"]
        if history_count := self.counts["histories"]:
            yield _("Rows that got back their votes, decisions, fixes, drops or gold status: %(count)d.") % {
                "count": history_count
            }
        if incomplete_count := labelled_count - self.counts["verdicts"]:
            note = _(
                "Rows whose labels name no error type, or do not judge the answer: %(count)d. They got no verdict and "
                "are open for labelling. What the file says of them is kept in their source rows."
            )
            yield note % {"count": incomplete_count}
        if unlabelled_count := self.counts["imported"] - labelled_count - unused_count:
            yield _("Rows without labels: %(count)d. They are open for labelling.") % {"count": unlabelled_count}


def _build_item_values(row: int, item: NewItem) -> tuple[Any, ...]:
    facets = extract_facets(decode_json(item.source)) if item.facets is None else item.facets
    return row, *build_presence_values(item).values(), encode_json(facets).decode(), generate_position()


def _build_content_values(item: NewItem) -> tuple[Any, ...]:
    steps = json.dumps(item.steps) if item.steps else None
    texts = (
        escape_optional_text(item.question),
        escape_optional_text(item.answer),
        escape_optional_text(item.reference_answer),
    )
    return *texts, steps, escape_optional_text(item.id), item.source.decode()
