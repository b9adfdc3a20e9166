"""Groups the rows of an import into chunks that are written in one short transaction each."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor

from django.db import connection
from django.utils import translation

from annotator.importing.readers import Rejection
from annotator.importing.sources import NewItem
from mathvet.db.request_priority import yield_to_requests

MAX_CHUNK_ROWS = 1000
# Only SQLite blocks votes while a chunk is written.
MAX_CHUNK_SIZE_BY_VENDOR = {"sqlite": 512 * 1024, "postgresql": 4096 * 1024}
ATTACHMENT_OVERHEAD = 4 * 1024  # storing an attachment takes about as long as this many bytes of text
HISTORY_COST = 2  # relative to as many bytes of text
YIELD_INTERVAL_ROWS = 100

Chunk = list[NewItem | Rejection]


def prefetch_chunks(chunks: Iterator[Chunk], executor: Executor) -> Iterator[Chunk]:
    """Yield `chunks`, reading the next one on `executor` while the caller writes the current one."""
    read_next_chunk = translation.override(translation.get_language())(lambda: next(chunks, None))
    future = executor.submit(read_next_chunk)
    while chunk := future.result():
        future = executor.submit(read_next_chunk)
        yield chunk


def iter_chunks(rows: Iterable[NewItem | Rejection]) -> Iterator[Chunk]:
    chunk, size, max_size = [], 0, MAX_CHUNK_SIZE_BY_VENDOR[connection.vendor]
    for row in rows:
        chunk.append(row)
        if not len(chunk) % YIELD_INTERVAL_ROWS:
            yield_to_requests()
        size += len(row.text) if isinstance(row, Rejection) else _estimate_item_size(row)
        if len(chunk) >= MAX_CHUNK_ROWS or size >= max_size:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _estimate_item_size(item: NewItem) -> int:
    size = len(item.deduplication_key or b"") * HISTORY_COST if item.history else len(item.source)
    return size + (0 if item.attachment is None else len(item.attachment) + ATTACHMENT_OVERHEAD)
