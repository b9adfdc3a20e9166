"""Splits rows into chunks of bounded size, so that memory use does not depend on how long the rows are."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from django.db.models import BinaryField, Func, IntegerField, QuerySet

MAX_CHUNK_BYTES = 4 * 2**20
_SLICE_BYTES = 6 * 2**20  # a multiple of 3, so that the slices can be encoded as base64 one by one


def iter_sized_chunks[Row](rows: Iterable[Row], get_size: Callable[[Row], int]) -> Iterator[list[Row]]:
    """Yield `rows` in lists of up to MAX_CHUNK_BYTES. A larger row has a list of its own."""
    chunk: list[Row] = []
    chunk_size = 0
    for row in rows:
        row_size = get_size(row)
        if chunk and chunk_size + row_size > MAX_CHUNK_BYTES:
            yield chunk
            chunk, chunk_size = [], 0
        chunk.append(row)
        chunk_size += row_size
        del row  # so that the consumer can free a large row by clearing `chunk`
        if chunk_size >= MAX_CHUNK_BYTES:
            yield chunk
            chunk, chunk_size = [], 0
    if chunk:
        yield chunk


class StreamedBinary(NamedTuple):
    """A binary value that is too large to hold in memory beside a writer's copies of it."""

    size: int
    slices: Iterator[bytes]


def iter_binary_slices(row: QuerySet, column: str) -> Iterator[bytes]:
    """Yield the binary `column` of the only row of `row` in slices. A driver holds several copies of what it reads."""
    for start in range(1, row.values_list(ByteLength(column), flat=True).get() + 1, _SLICE_BYTES):
        data_slice = Func(column, start, _SLICE_BYTES, function="substr", output_field=BinaryField())
        yield row.values_list(data_slice, flat=True).get()


class ByteLength(Func):
    """The size of a text or binary column in bytes, and 0 for NULL. The database does not load the value."""

    template = "coalesce(octet_length(%(expressions)s), 0)"
    output_field = IntegerField()

    def as_sqlite(self, compiler: Any, connection: Any, **options: Any) -> Any:
        if connection.get_database_version() < (3, 43):  # no octet_length
            options["template"] = "coalesce(length(CAST(%(expressions)s AS BLOB)), 0)"
        return self.as_sql(compiler, connection, **options)
