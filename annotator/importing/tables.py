"""Reads a table as items: infers the column mapping from a sample of its first rows and applies it to every row."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from annotator.importing.columns import (
    get_column_value,
    has_multiple_user_messages,
    list_columns,
)
from annotator.importing.exported.files import is_export_row, read_table_rows
from annotator.importing.exported.history import ExportedVersion, has_history, parse_history
from annotator.importing.exported.source_rows import extract_source_facets, has_edited_text, parse_export_row
from annotator.importing.facets import extract_facets
from annotator.importing.file_labels import (
    find_label_columns,
    format_label_columns,
    list_label_revealing_columns,
    read_labels,
)
from annotator.importing.mapping import (
    KNOWN_COLUMN_NAMES,
    ColumnMapping,
    build_no_question_error,
    validate_mapping,
)
from annotator.importing.models import LabelUse
from annotator.importing.readers import ReadContext, Rejection, Row, to_text
from annotator.importing.readers.rows import encode_sorted_json
from annotator.importing.reports import build_no_rows_error
from annotator.importing.row_mapping import MAX_CACHED_SCHEMAS, RowMapper
from annotator.importing.row_texts import extract_final_answer, parse_texts
from annotator.importing.sources import NewItem
from annotator.taxonomy import Labels, list_text_sides
from mathvet.errors import UserError
from mathvet.translation import gettext as _

SAMPLE_ROW_COUNT = 200
SAMPLE_SIZE = 4 * 1024 * 1024


class TableReader:
    """`explicit_mapping` holds the columns that the user chose. A row whose labels `label_use` selects is rejected if
    one of them is unknown.
    """

    def __init__(
        self, path: Path, explicit_mapping: ColumnMapping, read_context: ReadContext, *, label_use: str = ""
    ) -> None:
        self._read_context, self._label_use = read_context, label_use
        self._needs_labels = label_use in (LabelUse.FINAL, LabelUse.GOLD)
        self._remaining_rows = read_table_rows(
            path, KNOWN_COLUMN_NAMES | set(filter(None, explicit_mapping.values())), read_context
        )
        self._first_rows = _read_sample(self._remaining_rows)
        self._sample = [row.values for row in self._first_rows if isinstance(row, Row)]
        if not self._sample:
            raise build_no_rows_error(self._first_rows)
        self.columns = list_columns(self._sample)
        self.columns += [
            name for name in explicit_mapping.values() if name not in self.columns and self._has_text(name)
        ]
        self._explicit_mapping = validate_mapping(self.columns, explicit_mapping)
        self._row_mapper = RowMapper(self._sample, self.columns, self._explicit_mapping, read_context)
        self.mapping = self._row_mapper.mapping
        self.label_columns = find_label_columns(self.columns)
        self._multi_turn_count = self._unused_history_count = 0
        self._has_export_note = False
        self.column_names = self._row_mapper.column_names
        self.used_mappings: dict[tuple[str, ...], ColumnMapping] = {}

    def validate_columns(self) -> None:
        if not self.mapping["question"]:
            sizes = {
                name: sum(len(to_text(get_column_value(row, name))) for row in self._sample[:20])
                for name in self.columns
            }
            text_columns = [name for name, size in sizes.items() if size * 10 >= max(sizes.values())]
            raise build_no_question_error(self.columns, text_columns[0] if text_columns else "COLUMN")
        if self._needs_labels and not self.label_columns:
            message = _("The file has no labels. Put them in the columns %(columns)s.")
            raise UserError(message % {"columns": format_label_columns()})

    def iter_items(self) -> Iterator[NewItem | Rejection]:
        for row in chain(self._first_rows, self._remaining_rows):
            if isinstance(row, Rejection):
                yield row
                continue
            try:
                yield self._build_item(row)
            except UserError as error:
                yield Rejection(row.line, str(error), row.source.decode())
        self._add_notes()

    def close(self) -> None:
        self._remaining_rows.close()

    def _has_text(self, column: str) -> bool:
        return any(isinstance(get_column_value(row, column), (str, int)) for row in self._sample)

    def _build_item(self, row: Row) -> NewItem:
        values = row.values
        mapping, label_columns = self._row_mapper.get_row_mapping(values)
        is_export = is_export_row(values)
        uses_labels = self._decide_export_label_use(values) if is_export else self._needs_labels
        if self._read_context.repeated_columns:
            self._check_repeated_columns(values, mapping, label_columns if uses_labels else {})
        question, answer, steps, reference = parse_texts(values, mapping)
        has_blank_field = (
            question is None
            or (answer is None and mapping["answer"])
            or (reference is None and mapping["reference_answer"])
        )
        if has_blank_field and not is_export:
            mapping = self._row_mapper.remap_blank_fields(values, mapping)
            question, answer, steps, reference = parse_texts(values, mapping)
        if question is None:
            raise UserError(_("The row has no question in %(column)s.") % {"column": mapping["question"]})
        if "." in mapping["question"] and has_multiple_user_messages(values, mapping["question"]):
            self._multi_turn_count += 1
        if not mapping["reference_answer"] and "reference_answer" not in self._explicit_mapping:
            reference = extract_final_answer(answer)
        source = row.source
        if is_export:
            source, steps = parse_export_row(row, steps if mapping["answer"] != "answer" else values.get("steps"))
        if len(self.used_mappings) < MAX_CACHED_SCHEMAS:
            self.used_mappings[tuple(mapping.values())] = mapping
        excluded_columns = [
            *mapping.values(),
            *(list_label_revealing_columns(values, label_columns) if label_columns else ()),
        ]
        facets = extract_source_facets(source) if is_export else extract_facets(values, excluded_columns)
        source_id = to_text(get_column_value(values, mapping["id"])) or None
        deduplication_key = encode_sorted_json(values)
        item = NewItem(
            row.line,
            question,
            source,
            answer,
            reference,
            source_id,
            steps,
            None,
            None,
            deduplication_key,
            facets,
            None,
            uses_labels,
        )
        if is_export and uses_labels and has_history(values):
            history = parse_history(values, ExportedVersion(question, answer, reference, steps))
            item = item._replace(history=history, steps=history.versions[0].steps)
        if label_columns:
            item = item._replace(labels=self._parse_labels(values, label_columns, item))
        if uses_labels and not self._needs_labels:
            _check_text_unedited(item)
        return item

    def _decide_export_label_use(self, values: dict[str, Any]) -> bool:
        """Return whether the labels and the history of the exported row `values` are restored."""
        # They are about the exported texts, so they do not apply to those of other columns.
        is_remapped = any(self._explicit_mapping.get(field, field) != field for field in ("question", "answer"))
        if self._label_use == LabelUse.IGNORE or (is_remapped and (has_history(values) or not self._needs_labels)):
            self._unused_history_count += has_history(values)
            return False
        if not self._needs_labels and not self._has_export_note:
            self._has_export_note = True
            note = _(
                "This is a MathVet export, so its rows keep their verdicts, votes, fixes, drops and gold status. "
                "To label them again, keep the labels in the source row only (--labels ignore)."
            )
            self._read_context.add_note(note)
        return True

    def _check_repeated_columns(
        self, values: dict[str, Any], mapping: ColumnMapping, label_columns: dict[str, str]
    ) -> None:
        inferred_columns = [column for field, column in mapping.items() if field not in self._explicit_mapping]
        for column in chain(inferred_columns, label_columns.values()):
            self._read_context.check_unambiguous(values, column)

    def _parse_labels(self, values: dict[str, Any], columns: dict[str, str], item: NewItem) -> Labels | None:
        try:
            return read_labels(values, columns, list_text_sides(item), has_step_list=item.steps is not None)
        except UserError:
            if item.uses_labels:
                raise
            return None

    def _add_notes(self) -> None:
        if count := self._multi_turn_count:
            note = _("Conversations with more than one question: %(count)d. The item is the first question and reply.")
            self._read_context.notes.append(note % {"count": count})
        if count := self._unused_history_count:
            note = _(
                "Exported rows with votes, fixes or a drop: %(count)d. They come in as first imported, to be labelled "
                "again. To keep that work, leave the labels, the question and the answer on automatic."
            )
            self._read_context.notes.append(note % {"count": count})


def _check_text_unedited(item: NewItem) -> None:
    """Raise `UserError` if the exported `item` has a verdict or a history that is about another text."""
    is_judged = item.labels is not None or item.history is not None
    if is_judged and has_edited_text(item.source, {"question": item.question, "answer": item.answer}):
        raise UserError(
            _(
                "The text differs from the source row, so it was edited after it was labelled. Take the labels as "
                "verdicts (--labels final), or label it again (--labels ignore)."
            )
        )


def _read_sample(rows: Iterator[Row | Rejection]) -> list[Row | Rejection]:
    sample, size = [], 0
    for row in rows:
        sample.append(row)
        size += len(row.source if isinstance(row, Row) else row.text)
        limit_factor = 1 if isinstance(row, Row) else 10  # a file may start with many rejected rows
        if len(sample) >= SAMPLE_ROW_COUNT * limit_factor or size > SAMPLE_SIZE * limit_factor:
            break
    return sample
