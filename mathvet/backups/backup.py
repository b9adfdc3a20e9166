"""Writes a backup of a running site: a consistent snapshot, in a format that SQLite and PostgreSQL can both load."""

import base64
import contextlib
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

import msgspec
from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.models import AutoField, BinaryField, DateTimeField, Model
from django.utils import timezone

from mathvet.atomic_write import write_atomically
from mathvet.backups.archive import (
    FILES_PREFIX,
    MANIFEST_FILENAME,
    TABLES_PREFIX,
    Manifest,
    Table,
    list_project_models,
)
from mathvet.db.chunks import MAX_CHUNK_BYTES, iter_binary_slices
from mathvet.db.migration import PROJECT_APPS
from mathvet.jobs.snapshot import open_snapshot


def write_backup(output_path: Path) -> Manifest:
    loader = MigrationLoader(connection)
    latest_migrations = [node for node in loader.graph.leaf_nodes() if node[0] in PROJECT_APPS]
    with write_atomically(output_path, is_directory=False) as temporary_path:
        temporary_path.touch(mode=0o600)  # it contains password hashes
        with zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            with open_snapshot(lambda _done, _total: None):
                models = list_project_models(loader.project_state(latest_migrations).apps)
                tables = {model._meta.db_table: _write_table(archive, model) for model in models}
            # List the files after reading the tables: a file is stored before the row that refers to it.
            file_count = sum(_write_file(archive, name) for name in _iter_stored_files(""))
            manifest = Manifest(timezone.now().isoformat(), latest_migrations, tables, file_count)
            archive.writestr(MANIFEST_FILENAME, msgspec.json.encode(manifest))
    return manifest


def _write_table(archive: zipfile.ZipFile, model: type[Model]) -> Table:
    fields, table, quote = model._meta.concrete_fields, model._meta.db_table, connection.ops.quote_name
    columns = [str(field.column) for field in fields]
    datetime_indexes = [index for index, field in enumerate(fields) if isinstance(field, DateTimeField)]
    binary_indexes = [index for index, field in enumerate(fields) if isinstance(field, BinaryField)]

    def iter_rows(expressions: list[str], condition: str) -> Iterator[list[Any]]:
        for row in map(list, _stream_rows(f"SELECT {', '.join(expressions)} FROM {quote(table)} WHERE {condition}")):
            for index in datetime_indexes:
                row[index] = row[index] and _format_utc(row[index])
            yield row

    is_large = (
        " OR ".join(f"length({quote(columns[index])}) > {MAX_CHUNK_BYTES}" for index in binary_indexes) or "false"
    )
    with archive.open(f"{TABLES_PREFIX}{table}.jsonl", "w", force_zip64=True) as output_file:
        row_count = _write_rows(output_file, iter_rows(list(map(quote, columns)), f"({is_large}) IS NOT TRUE"))
        if binary_indexes:
            expressions = ["NULL" if index in binary_indexes else quote(name) for index, name in enumerate(columns)]
            for row in list(iter_rows(expressions, is_large)):
                _write_large_row(output_file, model, row)
                row_count += 1
    return Table(columns, row_count, _get_last_id(model) if isinstance(model._meta.pk, AutoField) else None)


def _stream_rows(query: str) -> Iterator[tuple[Any, ...]]:
    """Yield the rows of `query`, with only one in memory at a time."""
    with connection.cursor() as cursor, connection.wrap_database_errors:
        yield from cursor.stream(query) if connection.vendor == "postgresql" else cursor.execute(query)


def _write_rows(output_file: IO[bytes], rows: Iterable[list[Any]]) -> int:
    encoder, buffer, row_count = msgspec.json.Encoder(), bytearray(), 0
    for row in rows:
        encoder.encode_into(row, buffer, -1)
        buffer += b"\n"
        row_count += 1
        if len(buffer) >= MAX_CHUNK_BYTES:
            output_file.write(buffer)
            buffer.clear()
    output_file.write(buffer)
    return row_count


def _write_large_row(output_file: IO[bytes], model: type[Model], row: list[Any]) -> None:
    """Write the same line as `_write_rows`, reading the binary columns of `row` in slices."""
    fields = model._meta.concrete_fields
    stored_row = model._base_manager.filter(pk=row[fields.index(model._meta.pk)])
    for index, (field, value) in enumerate(zip(fields, row, strict=True)):
        output_file.write(b"," if index else b"[")
        if not isinstance(field, BinaryField):
            output_file.write(msgspec.json.encode(value))
            continue
        output_file.write(b'"')
        for data in iter_binary_slices(stored_row, field.name):
            output_file.write(base64.b64encode(data))
        output_file.write(b'"')
    output_file.write(b"]\n")


def _format_utc(timestamp: datetime) -> str:
    """Format `timestamp` as SQLite stores it. PostgreSQL parses the same text, as Django's connections use UTC."""
    return str(timestamp.astimezone(UTC).replace(tzinfo=None) if timestamp.tzinfo else timestamp)


def _get_last_id(model: type[Model]) -> int | None:
    queries = {
        "sqlite": "SELECT max(seq) FROM sqlite_sequence WHERE name = %s",
        "postgresql": "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, 'id'))",
    }
    with connection.cursor() as cursor:
        cursor.execute(queries[connection.vendor], [model._meta.db_table])
        return cursor.fetchone()[0]


def _iter_stored_files(directory: str) -> Iterator[str]:
    with contextlib.suppress(FileNotFoundError):
        subdirectories, files = default_storage.listdir(directory)
        yield from (directory + name for name in files)
        for name in subdirectories:
            yield from _iter_stored_files(f"{directory}{name}/")


def _write_file(archive: zipfile.ZipFile, name: str) -> bool:
    try:
        source = default_storage.open(name)
    except FileNotFoundError:  # deleted since it was listed
        return False
    with source, archive.open(FILES_PREFIX + name, "w", force_zip64=True) as output_file:
        shutil.copyfileobj(source, output_file)
    return True
