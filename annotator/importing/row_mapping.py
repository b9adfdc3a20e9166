"""Chooses the columns of each row, for tables whose rows differ in their keys or in which of them they fill."""

import re
from typing import Any

from annotator.importing.columns import (
    get_column_value,
    list_columns,
)
from annotator.importing.file_labels import (
    find_label_columns,
)
from annotator.importing.mapping import (
    KNOWN_COLUMNS,
    ColumnMapping,
    guess_mapping,
)
from annotator.importing.readers import ReadContext, normalize_column_name
from annotator.importing.readers.rows import is_blank
from annotator.importing.row_texts import is_working
from mathvet.translation import gettext as _

MAX_CACHED_SCHEMAS = 500
MAX_RECORDED_COLUMNS = 10_000
TEXT_FIELDS = ("question", "answer", "reference_answer")


class RowMapper:
    def __init__(
        self,
        sample: list[dict[str, Any]],
        columns: list[str],
        explicit_mapping: ColumnMapping,
        read_context: ReadContext,
    ) -> None:
        self._sample, self._columns, self._explicit_mapping = sample, columns, explicit_mapping
        self._read_context = read_context
        self.mapping = guess_mapping(columns, explicit_mapping)
        self._mappings_by_schema: dict[tuple[str, ...], tuple[ColumnMapping, dict[str, str]]] = {}
        self._alternative_mappings: dict[tuple[tuple[str, ...], ...], ColumnMapping] = {}
        self._columns_by_question_column: dict[str, list[str]] = {}
        self.column_names: dict[str, None] = {}  # of the rows read so far, in order

    def get_row_mapping(self, values: dict[str, Any]) -> tuple[ColumnMapping, dict[str, str]]:
        return self._mappings_by_schema.get(tuple(values)) or self._infer_row_mapping(values)

    def _infer_row_mapping(self, values: dict[str, Any]) -> tuple[ColumnMapping, dict[str, str]]:
        """Return and cache the mapping and the label columns for rows with the keys of `values`.

        Concatenated files differ in their columns, and a column may first appear after the sample.
        """
        if len(self.column_names) < MAX_RECORDED_COLUMNS:
            self.column_names |= dict.fromkeys(values)
        row_columns = list_columns([values])
        question = self.mapping["question"]
        if _is_column_missing(values, question):
            question = guess_mapping(row_columns, self._explicit_mapping)["question"] or question
        if question not in self._columns_by_question_column:  # rows with the same question column share a schema
            matching_rows = (row for row in self._sample if not _is_column_missing(row, question))
            self._columns_by_question_column[question] = list_columns(matching_rows)
        mapping = guess_mapping(
            [*self._columns_by_question_column[question], *row_columns],
            {**self._explicit_mapping, "question": question},
        )
        if _is_column_missing(values, mapping["answer"]) and "answer" not in self._explicit_mapping:
            # The row may hold its answer in another column, but its reference answer column must not be chosen.
            mapping["answer"] = guess_mapping(row_columns, _omit_field(mapping, "answer"))["answer"]
        mappings = mapping, find_label_columns([*self._columns, *row_columns])
        if len(self._mappings_by_schema) < MAX_CACHED_SCHEMAS:
            self._mappings_by_schema[tuple(values)] = mappings
        return mappings

    def remap_blank_fields(self, values: dict[str, Any], mapping: ColumnMapping) -> ColumnMapping:
        """Return `mapping` with each inferred field that `values` leaves blank moved to a filled known column.

        Merged data sets have the columns of all their sources, and each row fills only those of its own.
        """
        blank_fields = [
            field for field in TEXT_FIELDS if mapping[field] and is_blank(get_column_value(values, mapping[field]))
        ]
        fields = [field for field in blank_fields if field not in self._explicit_mapping]
        is_answer_in_reference_column = (
            "answer" in fields
            and "reference_answer" not in self._explicit_mapping
            and normalize_column_name(mapping["reference_answer"]) in KNOWN_COLUMNS["answer"]
            and is_working(values.get(mapping["reference_answer"]))
        )
        if is_answer_in_reference_column:
            fields.append("reference_answer")
        filled_values = {name: value for name, value in values.items() if not (is_blank(value) or type(value) is bool)}
        cache_key = tuple(mapping.values()), tuple(fields), tuple(filled_values)
        if cached_mapping := self._alternative_mappings.get(cache_key):
            return cached_mapping
        blank_columns = {mapping[field] for field in blank_fields}
        columns = [column for column in list_columns([filled_values]) if column not in blank_columns]
        kept_mapping = {field: column for field, column in mapping.items() if field not in fields}
        guessed_mapping = guess_mapping(columns, self._explicit_mapping if "question" in fields else kept_mapping)
        new_mapping = {
            field: column or ("" if mapping[field] in guessed_mapping.values() else mapping[field])
            for field, column in guessed_mapping.items()
        }
        for field in blank_fields:
            if new_mapping[field] not in ("", mapping[field]):
                note = _("Where %(column)s is empty, %(other)s was read in its place.")
                self._read_context.add_note(note % {"column": mapping[field], "other": new_mapping[field]})
        if len(self._alternative_mappings) < MAX_CACHED_SCHEMAS:
            self._alternative_mappings[cache_key] = new_mapping
        return new_mapping


def _is_column_missing(values: dict[str, Any], column: str) -> bool:
    return column not in values and re.split(r"[.+]", column)[0] not in values


def _omit_field(mapping: ColumnMapping, field: str) -> ColumnMapping:
    return {name: column for name, column in mapping.items() if name != field}
