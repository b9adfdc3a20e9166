"""Bulk inserts. Django's bulk_create spends ten times longer on model instances than the database does on rows."""

import sqlite3
from collections.abc import Sequence
from functools import cache
from itertools import batched, chain
from typing import Any

from django.db import connection
from django.db.models import Model

from mathvet.db.frozen import escape_text


def escape_optional_text(text: str | None) -> str | None:
    return text and escape_text(text)


def insert_rows(
    model: type[Model], columns: Sequence[str], rows: Sequence[tuple[Any, ...]], **constant_values: Any
) -> None:
    """Insert `rows`, which hold the database values of `columns`.

    Every other column gets its value from `constant_values`, or the field's default.
    """
    constant_fields = [
        field for field in model._meta.concrete_fields if field.attname not in columns and not field.auto_created
    ]
    constants = tuple(
        field.get_db_prep_save(constant_values.get(field.attname, field.get_default()), connection)
        for field in constant_fields
    )
    column_names = map(connection.ops.quote_name, [*(field.attname for field in constant_fields), *columns])
    target = f"{model._meta.db_table} ({', '.join(column_names)})"
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            if _has_lz4():  # Compressing long texts with the default method would take most of an import's time.
                cursor.execute("SELECT set_config('default_toast_compression', 'lz4', true)")
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(constants + row)
            return
        # One statement per chunk: executemany releases the GIL for each row, and then blocks to reacquire it.
        chunk_size = (connection.connection.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) - len(constants)) // len(
            columns
        )
        for chunk in batched(rows, chunk_size):
            values = ",".join([f"({','.join('?' * len(columns))})"] * len(chunk))
            statement = f"INSERT INTO {target} SELECT {'?, ' * len(constants)}* FROM (VALUES {values})"
            connection.connection.execute(statement, [*constants, *chain.from_iterable(chunk)])


@cache
def _has_lz4() -> bool:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)")
        return cursor.fetchone() is not None
