"""A Hugging Face dataset: one parquet file per config, and a dataset card that lists them."""

import contextlib
from pathlib import Path

from django.utils.translation import gettext as _

from review.exports import tables
from review.exports.card import BatchStatistics, render_card
from review.exports.formats.parquet import ParquetFileWriter
from review.exports.reader import ExportReader, ExportRow

_CONFIGS = {
    "all": (tables.ITEM_COLUMNS, lambda row: [tables.build_item_record(row)]),
    "clean": (tables.CLEAN_COLUMNS, tables.iter_clean_records),
    "rejected": (tables.REJECTED_COLUMNS, tables.iter_rejected_records),
    "votes": (tables.VOTE_COLUMNS, tables.iter_vote_records),
    "fixes": (tables.FIX_COLUMNS, tables.iter_fix_records),
}


def write_output(reader: ExportReader, path: Path) -> None:
    statistics_by_batch = {batch: BatchStatistics() for batch in reader.batches}
    with contextlib.ExitStack() as stack:
        files = {
            name: stack.enter_context(ParquetFileWriter(path / "data" / f"{name}.parquet", columns))
            for name, (columns, _records) in (_CONFIGS | {"tasks": (tables.TASK_COLUMNS, None)}).items()
        }

        def write_chunk(rows: list[ExportRow]) -> None:
            for name, (_columns, iter_records) in _CONFIGS.items():
                files[name].write_records([record for row in rows for record in iter_records(row)])
            for tasks in tables.iter_task_record_chunks(rows):
                files["tasks"].write_records(tasks)
            for row in rows:
                statistics_by_batch[row.batch].add_row(row)

        for rows in reader.iter_chunks():
            write_chunk(rows)  # a function, so that no variable keeps a large row while the next is read
    if not files["clean"].row_count:
        reader.notes.append(_("No item has been judged correct or fixed yet, so the dataset has no config “clean”."))
    card = render_card(
        reader.export_request, statistics_by_batch, {name: file.row_count for name, file in files.items()}
    )
    (path / "README.md").write_text(card, encoding="utf-8", newline="\n")
