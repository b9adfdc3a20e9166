"""Detects duplicate rows in a batch. The digests are kept in a temporary SQLite file, so memory use is constant."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Sequence

from annotator.importing.sources import NewItem


class DuplicateFilter:
    def __init__(self, existing_digests: Iterable[tuple[int, str]]) -> None:
        """Each element of `existing_digests` is a row number, and a JSON list of the digests of the rows from there."""
        self._connection = sqlite3.connect("", isolation_level=None)
        self._connection.executescript("PRAGMA journal_mode=OFF; PRAGMA cache_size=-8000")
        self._connection.executescript("CREATE TABLE seen (digest PRIMARY KEY, row) WITHOUT ROWID; BEGIN")
        for first_row, digests in existing_digests:
            self._insert_digests(first_row, digests)

    def find_duplicates(self, items: Sequence[NewItem], first_row: int) -> tuple[list[int | None], str]:
        """Return the row that each of `items` repeats, or None if it is new, and the new digests as a JSON list.

        The new items are recorded as the rows from `first_row` on.
        """
        digests = [hashlib.sha256(item.deduplication_key or item.source).hexdigest()[:24] for item in items]
        query = "SELECT json_group_object(digest, row) FROM seen WHERE digest IN (SELECT value FROM json_each(?))"
        row_by_digest = json.loads(self._connection.execute(query, [json.dumps(digests)]).fetchone()[0])
        duplicated_rows: list[int | None] = []
        new_digests: list[str] = []
        for digest in digests:
            duplicated_rows.append(row := row_by_digest.get(digest))
            if row is None:
                row_by_digest[digest] = first_row + len(new_digests)
                new_digests.append(digest)
        self._insert_digests(first_row, encoded_digests := json.dumps(new_digests))
        return duplicated_rows, encoded_digests

    def close(self) -> None:
        self._connection.close()

    def _insert_digests(self, first_row: int, digests: str) -> None:
        self._connection.execute(
            "INSERT OR IGNORE INTO seen SELECT value, ? + key FROM json_each(?)", [first_row, digests]
        )
