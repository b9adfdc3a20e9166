"""The record of an import of items: each file's schema and mapping, and what became of each of its rows.

A row's `index` is its position among the rows of its file, from 0. Rejected and duplicate rows have one too.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db.models import QuerySet

from annotator.batches.models import Batch
from annotator.importing.models import Import, ImportedFile, RowOutcomes

IMPORTED, DUPLICATE, REJECTED = "i", "d", "r"  # stored in `RowOutcomes.outcomes`
_OUTCOME_NAMES = {IMPORTED: "imported", DUPLICATE: "duplicate", REJECTED: "rejected"}


class FileRow(NamedTuple):
    index: int  # type: ignore[assignment]
    outcome: str
    row: int | None  # the batch's row that it became, or that it duplicates


class RowOrigin(NamedTuple):
    run: Import
    file: ImportedFile | None  # None if the import recorded no indexes
    index: int | None  # type: ignore[assignment]


def list_item_imports(batch: Batch) -> QuerySet[Import]:
    """Return the imports whose items are in `batch`, in the order of their rows."""
    imports = batch.imports.filter(first_row__isnull=False, item_count__gt=0, undone_at__isnull=True)
    return imports.order_by("first_row")


def get_row_origin(batch: Batch, row: int) -> RowOrigin | None:
    """Return the import, the file and the index that `row` came from, or None if its import is unknown."""
    run = list_item_imports(batch).filter(first_row__lte=row).last()
    if run is None or row not in run.rows:
        return None
    chunks = RowOutcomes.objects.filter(file__run=run, first_row__lte=row).select_related("file")
    if (chunk := chunks.order_by("pk").last()) is None:
        return RowOrigin(run, None, None)
    file_rows = (entry for entry in _iter_chunk_rows(chunk) if entry.outcome == "imported" and entry.row == row)
    return RowOrigin(run, chunk.file, next(file_rows).index)


def iter_file_rows(file: ImportedFile) -> Iterator[FileRow]:
    for chunk in file.row_outcomes.order_by("pk").iterator(50):
        yield from _iter_chunk_rows(chunk)


def _iter_chunk_rows(chunk: RowOutcomes) -> Iterator[FileRow]:
    next_row, duplicated_rows = chunk.first_row, iter(chunk.duplicated_rows)
    for index, outcome in enumerate(chunk.outcomes, chunk.first_index):
        row = next_row if outcome == IMPORTED else next(duplicated_rows) if outcome == DUPLICATE else None
        next_row += outcome == IMPORTED
        yield FileRow(index, _OUTCOME_NAMES[outcome], row)


def iter_row_records(run: Import) -> Iterator[dict[str, Any]]:
    for file in run.files.order_by("pk"):
        yield from ({"file": file.name, **file_row._asdict()} for file_row in iter_file_rows(file))


def describe_import(run: Import) -> dict[str, Any]:
    """Return the record of `run`, without its rows, as the API and the command report it."""
    fields = ("kind", "name", "created_at", "report", "options", "first_row", "item_count", "undone_at")
    files = [
        {"name": file.name, "schema": file.schema, "mappings": file.mappings}
        for file in sorted(run.files.all(), key=lambda file: file.pk)
    ]
    return {"id": run.pk, "job": run.job_id, **{name: getattr(run, name) for name in fields}, "files": files}
