"""Reads parquet and Arrow files, in record batches of bounded size."""

import base64
from collections.abc import Iterable, Iterator
from typing import IO, Any

import msgspec
lazy import pyarrow
lazy from pyarrow.parquet import ParquetFile

from annotator.importing.readers.input_file import InputFile
from annotator.importing.readers.limits import check_expansion
from annotator.importing.readers.rows import (
    Rejection,
    Row,
    build_encoding_rejection,
    build_row,
    decode_json,
    normalize_column_name,
)
from mathvet.errors import UserError
from mathvet.translation import gettext as _

MAX_BATCH_ROWS = 256
MAX_BATCH_SIZE = 32 * 1024**2
VALUE_OVERHEAD = 64  # bytes of memory per converted value
JSON_COLUMN_TYPES = {"string", "large_string", "int32", "int64", "bool", "null"}
ARROW_FILE_SIGNATURE, ARROW_STREAM_SIGNATURE = b"ARROW1\0\0", b"\xff\xff\xff\xff"

# Dates and decimals have no JSON type. A row with such columns is round-tripped through JSON,
# so that its values have the same types as in any other format.
_encode_json = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode

type Batches = Iterator[tuple[pyarrow.RecordBatch, float]]  # each with the fraction of the file read after it


def is_parquet(file: InputFile) -> bool:
    return file.head_bytes.startswith(b"PAR1")


def is_arrow(file: InputFile) -> bool:
    return file.head_bytes.startswith((ARROW_FILE_SIGNATURE, ARROW_STREAM_SIGNATURE))


def read_parquet(file: InputFile) -> Iterator[Row | Rejection]:
    with file.open_seekable() as stream:
        yield from _iter_rows(_iter_parquet_batches(stream, file.size), file)


def read_arrow(file: InputFile) -> Iterator[Row | Rejection]:
    with file.open_seekable() as stream:
        yield from _iter_rows(_iter_arrow_batches(stream, file.head_bytes.startswith(ARROW_FILE_SIGNATURE)), file)


def _iter_rows(batches: Batches, file: InputFile) -> Iterator[Row | Rejection]:
    row_number = unpacked_size = 0
    try:
        for batch, fraction_read in batches:
            if not row_number:
                file.read_context.schema["arrow_schema"] = base64.b64encode(batch.schema.serialize()).decode()
            has_json_types = all(str(column_type) in JSON_COLUMN_TYPES for column_type in batch.schema.types)
            for values in _convert_batch(batch, file):
                row_number += 1
                try:
                    encoded_values = _encode_json(values)
                except UnicodeEncodeError:
                    yield build_encoding_rejection(row_number, str(values))
                else:
                    unpacked_size += len(encoded_values)
                    yield build_row(row_number, values if has_json_types else decode_json(encoded_values))
            check_expansion(unpacked_size, file.size, fraction_read)
            file.read_context.fraction_read = fraction_read
    except (pyarrow.ArrowException, ValueError, OverflowError) as error:
        raise UserError(_("The parquet or Arrow file is damaged: %(cause)s") % {"cause": error}) from error


def _convert_batch(batch: pyarrow.RecordBatch, file: InputFile) -> Iterator[dict[str, Any]]:
    names = file.read_context.rename_repeated_columns(batch.schema.names)
    columns = []
    for name, array in zip(names, batch.columns, strict=True):
        if array.type == pyarrow.float32():  # widening 0.1 directly gives 0.10000000149011612
            array = array.cast(pyarrow.string()).cast(pyarrow.float64())
        values = array.to_pylist()
        if "binary" in str(array.type):
            is_text = normalize_column_name(name) in file.expected_keys and not name.lower().endswith("id")
            values = _decode_bytes(values, file.read_context.encoding or "utf-8", is_text)
        columns.append(values)
    return (dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True))


def _decode_bytes(value: Any, encoding: str, is_text: bool) -> Any:
    """Return `value` with all bytes in it as text. Undecodable bytes, such as an image, become Base64 or, if
    `is_text`, lone surrogates that reject the row.
    """
    if isinstance(value, bytes):
        try:
            return value.decode(encoding, "surrogateescape" if is_text else "strict")
        except UnicodeDecodeError:
            return base64.b64encode(value).decode()
        except LookupError:
            raise UserError(_("There is no encoding called %(name)s.") % {"name": encoding}) from None
    if isinstance(value, dict):
        return {name: _decode_bytes(part, encoding, is_text and name != "bytes") for name, part in value.items()}
    return [_decode_bytes(part, encoding, is_text) for part in value] if isinstance(value, (list, tuple)) else value


def _iter_parquet_batches(stream: IO[bytes], file_size: int) -> Batches:
    options = {"buffer_size": 1 << 20, "pre_buffer": False}
    table = ParquetFile(stream, **options)
    metadata = table.metadata
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    chunks_by_group = [[group.column(index) for index in range(group.num_columns)] for group in groups]
    check_expansion(sum(_estimate_chunk_size(chunk) for chunks in chunks_by_group for chunk in chunks), file_size)
    text_paths = [column.path for column in table.schema if column.physical_type == "BYTE_ARRAY"]
    dictionary_table = ParquetFile(stream, metadata=metadata, read_dictionary=text_paths, **options)
    row_count = 0
    for index, (group, chunks) in enumerate(zip(groups, chunks_by_group, strict=True)):
        if not group.num_rows:
            continue
        max_row_size = 0.0
        for chunk in chunks:
            lengths = _list_shared_value_lengths(dictionary_table, index, chunk) or [0]
            values_per_row = chunk.num_values / group.num_rows
            check_expansion(values_per_row * sum(lengths) / len(lengths), file_size)
            max_row_size += values_per_row * max(lengths) + _estimate_chunk_size(chunk) / group.num_rows
        for batch in table.iter_batches(_compute_batch_rows(max_row_size), [index], use_threads=False):
            row_count += batch.num_rows
            yield batch, row_count / metadata.num_rows


def _estimate_chunk_size(chunk: Any) -> int:
    return chunk.total_uncompressed_size + chunk.num_values * VALUE_OVERHEAD


def _list_shared_value_lengths(dictionary_table: ParquetFile, group_index: int, chunk: Any) -> list[int]:
    """Return the lengths of the values that the column `chunk` stores once and can repeat in any number of rows."""
    if "DELTA_BYTE_ARRAY" in chunk.encodings:  # each value can repeat the one before it
        return [min(chunk.total_uncompressed_size, MAX_BATCH_SIZE // 8)]
    if chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page:
        for batch in dictionary_table.iter_batches(64, [group_index], [chunk.path_in_schema], use_threads=False):
            if lengths := list(_iter_dictionary_lengths(batch.columns)):
                return lengths
    return []


def _iter_dictionary_lengths(arrays: Iterable[pyarrow.Array]) -> Iterator[int]:
    for array in arrays:
        if isinstance(array, pyarrow.DictionaryArray):
            yield from (len(value) for value in array.dictionary.to_pylist() if isinstance(value, (str, bytes)))
        elif isinstance(array, pyarrow.StructArray):
            yield from _iter_dictionary_lengths(array.flatten())
        elif hasattr(array, "values"):
            yield from _iter_dictionary_lengths([array.values])


def _compute_batch_rows(row_size: float) -> int:
    return max(1, min(MAX_BATCH_ROWS, int(MAX_BATCH_SIZE / (row_size or 1))))


def _iter_arrow_batches(stream: IO[bytes], is_random_access: bool) -> Batches:
    size = stream.seek(0, 2)
    stream.seek(0)
    if is_random_access:
        reader = pyarrow.ipc.open_file(stream)
        batch_count = reader.num_record_batches
        batches = ((reader.get_batch(index), (index + 1) / batch_count) for index in range(batch_count))
    else:
        batches = ((batch, stream.tell() / size) for batch in pyarrow.ipc.open_stream(stream))
    start_fraction = 0.0
    for batch, end_fraction in batches:
        row_size = batch.nbytes / (batch.num_rows or 1) + max(_iter_dictionary_lengths(batch.columns), default=0)
        slice_rows = _compute_batch_rows(row_size)
        for offset in range(0, batch.num_rows, slice_rows):
            batch_fraction = min(1, (offset + slice_rows) / batch.num_rows)
            yield batch.slice(offset, slice_rows), start_fraction + (end_fraction - start_fraction) * batch_fraction
        start_fraction = end_fraction
