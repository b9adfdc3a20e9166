"""The extension point for files that are not tables of text, such as task bundles.

`settings.MATHVET_IMPORT_SOURCES` lists classes that implement `ImportSource`. Each is instantiated without arguments,
once per pass over a path, and the first whose `can_read` returns True reads it. Any other path is read as a table.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from annotator.importing.exported.history import RowHistory
from annotator.importing.readers import ReadContext, Rejection
from annotator.taxonomy import Labels


class NewItem(NamedTuple):
    """A parsed item that has not been inserted yet."""

    line: int
    question: str
    # The source row as JSON, encoded with `readers.rows.encode_json`. Items with equal `source` are duplicates, so it
    # must differ between distinct items: include a digest of `attachment`.
    source: bytes
    answer: str | None = None
    reference_answer: str | None = None
    id: str | None = None
    steps: list[str] | None = None  # only where the file lists the answer's steps
    labels: Labels | None = None  # the labels given in the file
    attachment: bytes | None = None  # source-specific data, passed back to `store_records`
    deduplication_key: bytes | None = None  # replaces `source` in duplicate detection
    facets: dict[str, str] | None = None  # defaults to the short values of `source`
    history: RowHistory | None = None  # only for a row of a MathVet export whose labels are used
    uses_labels: bool = False  # whether the import stores `labels` as the verdict


class ImportSource(Protocol):
    def can_read(self, path: Path) -> bool:
        """Return whether this source handles the file or directory `path`. Must be fast and must not raise for other
        formats.
        """

    def read_items(self, path: Path, read_context: ReadContext) -> Iterator[NewItem | Rejection]:
        """Yield the items and keep `read_context.fraction_read` up to date. A preview consumes only the first few.

        Raise `UserError` if the whole of `path` is unreadable.
        """

    def store_records(self, inserted_items: Sequence[tuple[int, NewItem]]) -> None:
        """Store this source's records for the (item id, item) pairs in `inserted_items`, in the transaction that
        inserted them.

        Duplicates are not passed. If the import fails later, its items are deleted, so the records must cascade.
        """

    def move_records(self, batch_id: int, rows: range, offset: int) -> None:
        """Add `offset` to any row number that this source's records store for `rows`, whose items were renumbered."""
