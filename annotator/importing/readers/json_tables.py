"""Recognizes a JSON object that is a whole table, in the layouts that pandas and `datasets` write."""

from collections.abc import Iterable, Iterator
from typing import Any

from annotator.importing.readers.headers import count_expected_columns
from annotator.importing.readers.input_file import InputFile
from mathvet.errors import UserError
from mathvet.translation import gettext as _


def has_content_column(names: Iterable[str], file: InputFile) -> bool:
    """Return whether `names` include an expected column other than `id`, which metadata has too."""
    return bool(count_expected_columns(names, file.expected_keys - {"id"}))


def expand_table(table: Any, file: InputFile) -> Iterator[Any] | None:
    """Return the rows of `table`, or None if it is a single row.

    Layouts: {column: [value]}, {column: {index: value}}, {index: row} and {"columns": [name], "data": [[value]]}.
    """
    if not isinstance(table, dict) or not table:
        return None
    if all(isinstance(part, dict) for part in table.values()):
        return _expand_indexed_table(table, file)
    lists = {name: part for name, part in table.items() if isinstance(part, list)}
    if {"columns", "data"} <= lists.keys() and all(isinstance(cells, list) for cells in lists["data"]):
        names = file.read_context.rename_repeated_columns([str(name) for name in lists["columns"]])
        return (dict(zip(names, cells, strict=True)) if len(cells) == len(names) else cells for cells in lists["data"])
    constants = {name: part for name, part in table.items() if name not in lists}
    first_values = [part[0] for part in lists.values() if part]
    if (
        not first_values
        or any(isinstance(value, dict) and ("role" in value or "from" in value) for value in first_values)
        or all(isinstance(value, dict) for value in first_values)
        or has_content_column(constants, file)
        or (constants and not has_content_column(lists, file))
    ):
        return None
    if len({len(part) for part in lists.values()}) > 1:
        lengths = ", ".join(f"{name[:60]} ({len(part)})" for name, part in list(lists.items())[:20])
        raise UserError(_("The file's columns differ in length: %(lengths)s.") % {"lengths": lengths})
    return (dict(zip(lists, cells, strict=True)) | constants for cells in zip(*lists.values(), strict=True))


def _expand_indexed_table(table: dict[str, dict[str, Any]], file: InputFile) -> Iterator[Any] | None:
    indexes = dict.fromkeys(index for part in table.values() for index in part)
    is_keyed_by_column = has_content_column(table, file)
    if all(index.isdigit() for index in indexes) or (
        is_keyed_by_column and all(len(part) == len(indexes) > 1 for part in table.values())
    ):
        return ({name: part.get(index) for name, part in table.items()} for index in indexes)
    if all(key.isdigit() for key in table):
        return iter(table.values())
    if not is_keyed_by_column and all(has_content_column(part, file) for part in table.values()):
        return ({"id": key} | part for key, part in table.items())
    return None
