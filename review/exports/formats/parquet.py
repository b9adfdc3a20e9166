"""Incremental writing of typed parquet files."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy
import pyarrow
import pyarrow.json
import pyarrow.parquet

from mathvet.db.chunks import StreamedBinary

ROW_GROUP_BYTES = 8 * 2**20
_ARROW_TYPES = {
    str: pyarrow.string(),
    int: pyarrow.int64(),
    float: pyarrow.float64(),
    bool: pyarrow.bool_(),
    bytes: pyarrow.binary(),
}
_MAX_JSON_LINE_BYTES = 2**19  # pyarrow's JSON reader fails on a line of about 1 MB
_MAX_JSON_TEXT_LENGTH = 2**14


def _build_array(values: Sequence[str | bytes | None], arrow_type: pyarrow.DataType) -> pyarrow.Array:
    parts = [value.encode() if isinstance(value, str) else value or b"" for value in values]
    validity = numpy.packbits([value is not None for value in values], bitorder="little")
    offsets = numpy.cumsum([0, *map(len, parts)], dtype=numpy.int32)
    buffers = [pyarrow.py_buffer(buffer) for buffer in (validity, offsets, b"".join(parts))]
    return pyarrow.Array.from_buffers(arrow_type, len(values), buffers)


def to_arrow_type(column_type: Any) -> pyarrow.DataType:
    """Convert `column_type`, in the notation of the `tables` module, to an Arrow type."""
    if isinstance(column_type, list):
        return pyarrow.list_(to_arrow_type(column_type[0]))
    if isinstance(column_type, dict):
        return pyarrow.struct({name: to_arrow_type(field_type) for name, field_type in column_type.items()})
    return _ARROW_TYPES[column_type]


class ParquetFileWriter(contextlib.AbstractContextManager["ParquetFileWriter"]):
    """Writes records to `path` in row groups. The file is not created if there are no records.

    A record that has a `StreamedBinary` must be the only one in its call of `write_records`.
    """

    def __init__(self, path: Path, columns: dict[str, Any]) -> None:
        self._path, self._columns = path, columns
        self._schema = pyarrow.schema(to_arrow_type(columns))
        self._writer: pyarrow.parquet.ParquetWriter | None = None
        self._buffered_tables: list[pyarrow.Table] = []
        self._buffered_bytes = self._row_group_count = self.row_count = 0
        self._streamed_values: dict[tuple[int, str], StreamedBinary] = {}  # by row group index and column name

    def write_records(self, records: Sequence[dict[str, Any]]) -> None:
        if not records:
            return
        if streamed := {name: value for name, value in records[0].items() if isinstance(value, StreamedBinary)}:
            # pyarrow makes two copies of a value. Zeros that were never written take no memory, so they reserve the
            # value's space at the end of a row group, and `_write_streamed_values` overwrites them.
            [record] = records
            records = [record | {name: bytes(value.size) for name, value in streamed.items()}]
            self._streamed_values |= {(self._row_group_count, name): value for name, value in streamed.items()}
        self._buffered_tables.append(self._build_table(records))
        self._buffered_bytes += self._buffered_tables[-1].nbytes
        self.row_count += len(records)
        if streamed or self._buffered_bytes >= ROW_GROUP_BYTES:
            self._flush_row_group()

    def _build_table(self, records: Sequence[dict[str, Any]]) -> pyarrow.Table:
        """Convert through JSON where possible: from_pylist imports pandas if it is installed, which takes as long as
        exporting 10,000 items. Binary columns and those with a long text are built directly, with fewer copies.
        """
        direct_names = [
            name
            for name, column_type in self._columns.items()
            if column_type is bytes
            or (column_type is str and any(len(record[name] or "") > _MAX_JSON_TEXT_LENGTH for record in records))
        ]
        nulls = dict.fromkeys(direct_names)
        lines = [msgspec.json.encode(record | nulls if nulls else record) for record in records]
        if max(map(len, lines)) > _MAX_JSON_LINE_BYTES:  # a long text inside a list
            return pyarrow.Table.from_pylist(records, self._schema)
        data = b"\n".join(lines)
        table = pyarrow.json.read_json(
            pyarrow.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(self._schema, unexpected_field_behavior="error"),
        )
        for name in direct_names:
            column = _build_array([record[name] for record in records], self._schema.field(name).type)
            table = table.set_column(self._schema.get_field_index(name), name, column)
        return table

    def _flush_row_group(self) -> None:
        if self._writer is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            compression = "none" if bytes in self._columns.values() else "snappy"  # bundles are compressed already
            # Dictionary encoding and min/max statistics are slow on long strings and save no space.
            self._writer = pyarrow.parquet.ParquetWriter(
                self._path, self._schema, use_dictionary=False, write_statistics=False, compression=compression
            )
        self._writer.write_table(pyarrow.concat_tables(self._buffered_tables))
        self._buffered_tables, self._buffered_bytes = [], 0
        self._row_group_count += 1
        pyarrow.default_memory_pool().release_unused()

    def _write_streamed_values(self) -> None:
        """Overwrite the reserved spaces. Each ends its column chunk, which is uncompressed and has no checksum."""
        metadata = pyarrow.parquet.read_metadata(self._path)
        column_paths = [column.path for column in metadata.schema]
        with self._path.open("r+b") as file:
            for (row_group_index, name), value in self._streamed_values.items():
                chunk = metadata.row_group(row_group_index).column(column_paths.index(name))
                file.seek(chunk.data_page_offset + chunk.total_compressed_size - value.size - 4)
                if int.from_bytes(file.read(4), "little") != value.size:
                    raise RuntimeError(f"Column {name} of row group {row_group_index} does not end in its value.")
                file.writelines(value.slices)

    def __exit__(self, exception_type: object, *_: object) -> None:
        try:
            if self._buffered_tables and exception_type is None:
                self._flush_row_group()
        finally:
            if self._writer:
                self._writer.close()
        if self._streamed_values and exception_type is None:
            self._write_streamed_values()
