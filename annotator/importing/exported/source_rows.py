"""Recovers the source row that an exported row carries, and its facets."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from annotator.importing.columns import (
    PARAGRAPH_SEPARATOR,
    decode_json_cell,
)
from annotator.importing.facets import extract_facets
from annotator.importing.file_labels import (
    find_label_columns,
)
from annotator.importing.mapping import (
    ColumnMapping,
    guess_mapping,
)
from annotator.importing.readers import Row, to_text
from annotator.importing.readers.rows import decode_json, encode_json
from annotator.importing.row_mapping import MAX_CACHED_SCHEMAS
from annotator.importing.row_texts import is_string_list


def parse_export_row(row: Row, steps: Any) -> tuple[bytes, list[str] | None]:
    """Return the original source row and the steps from a `row` of a MathVet export."""
    source, steps = decode_json_cell(row.values["source"]), decode_json_cell(steps)
    encoded_source = encode_json(source) if isinstance(source, dict) else row.source
    return encoded_source, steps if steps and is_string_list(steps) else None


def extract_source_facets(source: bytes) -> dict[str, str]:
    values = decode_json(source)
    return extract_facets(values, _list_used_columns(tuple(values)))


@lru_cache(maxsize=MAX_CACHED_SCHEMAS)
def _list_used_columns(names: tuple[str, ...]) -> list[str]:
    return [*guess_mapping(names, {}).values(), *find_label_columns(list(names)).values()]


def has_edited_text(source: bytes, text_by_field: dict[str, str | None]) -> bool:
    """Return whether an exported text has a paragraph that its `source` row lacks. A field is compared only if
    `source` has a known text column for it, since the text may otherwise come from elsewhere, as a task's does.
    """
    values = decode_json(source)
    mapping = _guess_source_mapping(tuple(values))
    different_texts = [
        text
        for field, text in text_by_field.items()
        if text and isinstance(original := values.get(mapping[field]), str) and text != original
    ]
    # The import may have mapped other columns, or joined several.
    return bool(different_texts) and not set(_iter_paragraphs(values)).issuperset(_iter_paragraphs(different_texts))


def _iter_paragraphs(value: Any) -> Iterator[str]:
    if isinstance(value, (dict, list)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _iter_paragraphs(part)
        return
    if isinstance(decoded_value := decode_json_cell(value), (dict, list)):
        yield from _iter_paragraphs(decoded_value)
    paragraphs = to_text(value).replace("\r\n", "\n").split(PARAGRAPH_SEPARATOR)
    yield from filter(None, (" ".join(paragraph.split()) for paragraph in paragraphs))


@lru_cache(maxsize=MAX_CACHED_SCHEMAS)
def _guess_source_mapping(names: tuple[str, ...]) -> ColumnMapping:
    return guess_mapping(names, {})
