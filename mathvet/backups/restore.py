"""Restores a backup: create the schema at the backup's migrations, load the rows, then migrate to this version."""

import contextlib
import io
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from django.apps import apps
from django.core.management.sql import emit_post_migrate_signal
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models import BinaryField, Model
lazy import psycopg

from mathvet.backups.archive import MANIFEST_FILENAME, TABLES_PREFIX, Manifest, Table, list_project_models
from mathvet.backups.backup import write_backup
from mathvet.backups.site_lock import check_no_other_connections
from mathvet.backups.staging import create_marker, resolve_staged_files, stage_files
from mathvet.db.bulk import insert_rows
from mathvet.db.chunks import MAX_CHUNK_BYTES, iter_sized_chunks
from mathvet.db.frozen import EncryptedTextField, UnreadableSecret
from mathvet.db.migration import build_backup_path
from mathvet.errors import ConflictError, UserError


def restore_backup(path: Path, *, overwrite: bool) -> tuple[Manifest, Path | None]:
    """Return the backup's manifest, and the path of the backup of the overwritten data (None if there was none).

    The site changes completely or not at all. The caller holds the exclusive site lock.
    """
    check_no_other_connections()
    connection.close()  # SQLite returns to its write-ahead log on the next connection
    with _open_backup(path) as (archive, manifest):
        safety_backup_path = None
        if any(model._base_manager.exists() for model in list_project_models(apps)):
            if not overwrite:
                raise ConflictError(
                    "This site has data. Restore into a new MATHVET_HOME or database, or add --overwrite."
                )
            write_backup(safety_backup_path := build_backup_path("before-restore", ".zip"))
        try:
            stage_files(archive)
            with _replace_sqlite_file() if connection.vendor == "sqlite" else _replace_tables():
                _load_database(archive, manifest)
                create_marker()
        finally:
            resolve_staged_files()
    return manifest, safety_backup_path


def list_unreadable_secrets() -> list[str]:
    """Return "row (field)" for each stored secret that this site's SECRET_KEY cannot decrypt."""
    return [
        f"{row} ({field.verbose_name})"
        for model in list_project_models(apps)
        for field in model._meta.concrete_fields
        if isinstance(field, EncryptedTextField)
        for row in model._base_manager.exclude(**{field.name: ""})
        if isinstance(getattr(row, field.name), UnreadableSecret)
    ]


@contextlib.contextmanager
def _replace_sqlite_file() -> Iterator[None]:
    """Run the block on a new database file, then rename that to the site's. SQLite cannot migrate in a transaction."""
    database_name = connection.settings_dict["NAME"]
    database_path = Path(database_name).resolve()
    new_path = database_path.with_name(f"{database_path.name}.restoring")

    def switch_database(name: object) -> None:
        connection.close()
        connection.settings_dict["NAME"] = str(name)

    def delete_new_files() -> None:
        for suffix in ("", "-wal", "-shm"):
            Path(f"{new_path}{suffix}").unlink(missing_ok=True)

    delete_new_files()  # left by a restore that was killed
    try:
        new_path.touch()
        shutil.copymode(database_path, new_path)
        switch_database(new_path)
        yield
        for name in (new_path, database_name):  # neither file may leave a write-ahead log behind
            switch_database(name)
            check_no_other_connections()
        connection.close()
        new_path.replace(database_path)
    finally:
        switch_database(database_name)
        delete_new_files()


@contextlib.contextmanager
def _replace_tables() -> Iterator[None]:
    """Run the block in a transaction that starts by dropping the tables, sessions included."""
    with transaction.atomic():
        check_no_other_connections()
        with connection.schema_editor() as editor:
            for table in [*connection.introspection.django_table_names(only_existing=True), "django_migrations"]:
                editor.execute(editor.sql_delete_table % {"table": editor.quote_name(table)})
        yield


def _load_database(archive: zipfile.ZipFile, manifest: Manifest) -> None:
    models = list_project_models(MigrationExecutor(connection).migrate(manifest.migrations).apps)
    with transaction.atomic(), _disable_triggers(models):
        for model in models:
            _load_table(archive, model, manifest.tables[model._meta.db_table])

    def check_deferred_constraints(*_: object) -> None:
        if connection.in_atomic_block:  # PostgreSQL cannot alter a table that has pending checks
            connection.check_constraints()

    executor = MigrationExecutor(connection, check_deferred_constraints)
    executor.migrate(executor.loader.graph.leaf_nodes())
    emit_post_migrate_signal(verbosity=0, interactive=False, db=connection.alias)


@contextlib.contextmanager
def _open_backup(path: Path) -> Iterator[tuple[zipfile.ZipFile, Manifest]]:
    """Yield the archive at `path` and its manifest, after validating the whole file."""
    with contextlib.ExitStack() as stack:
        try:
            archive = stack.enter_context(zipfile.ZipFile(path))
            manifest = msgspec.json.decode(archive.read(MANIFEST_FILENAME), type=Manifest)
            is_intact = archive.testzip() is None
            is_intact = is_intact and {f"{TABLES_PREFIX}{table}.jsonl" for table in manifest.tables} <= set(
                archive.namelist()
            )
        except zipfile.BadZipFile, KeyError, EOFError, zlib.error, msgspec.MsgspecError:
            is_intact = False
        if not is_intact:
            raise UserError(f"{path} is not a MathVet backup, or it is damaged. Nothing was changed.")
        if not set(manifest.migrations) <= MigrationLoader(None).graph.nodes.keys():
            raise UserError(f"{path} was made by a newer MathVet. Upgrade this one first.")
        yield archive, manifest


@contextlib.contextmanager
def _disable_triggers(models: list[type[Model]]) -> Iterator[None]:
    """Disable triggers: they validate a vote against its batch's current settings, which the vote may predate."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            triggers = cursor.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'").fetchall()
            disable_statements, enable_statements = (
                [f'DROP TRIGGER "{name}"' for name, _sql in triggers],
                [sql for _name, sql in triggers],
            )
        else:
            tables = [connection.ops.quote_name(model._meta.db_table) for model in models]
            disable_statements = [f"ALTER TABLE {table} DISABLE TRIGGER USER" for table in tables]
            enable_statements = [
                "SET CONSTRAINTS ALL IMMEDIATE",
                *(f"ALTER TABLE {table} ENABLE TRIGGER USER" for table in tables),
            ]
            enable_statements += [f"ANALYZE {table}" for table in tables]
        for statement in disable_statements:
            cursor.execute(statement)
        yield
        for statement in enable_statements:
            cursor.execute(statement)


def _load_table(archive: zipfile.ZipFile, model: type[Model], table: Table) -> None:
    name = model._meta.db_table
    binary_indexes = [
        table.columns.index(field.attname) for field in model._meta.concrete_fields if isinstance(field, BinaryField)
    ]
    with archive.open(f"{TABLES_PREFIX}{name}.jsonl") as lines:
        for chunk in iter_sized_chunks(io.BufferedReader(lines), len):  # type: ignore[type-var]
            rows = [_decode_row(line, binary_indexes) for line in chunk]
            is_large_binary = binary_indexes and len(chunk[0]) > MAX_CHUNK_BYTES
            chunk.clear()
            if is_large_binary and connection.vendor == "postgresql":
                _insert_binary_row(name, table.columns, rows[0])
            else:
                insert_rows(model, table.columns, rows)
            rows.clear()
    if table.last_id:
        with connection.cursor() as cursor:
            if connection.vendor == "sqlite":
                cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [name])
                cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [name, table.last_id])
            else:
                cursor.execute("SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)", [name, table.last_id])


def _insert_binary_row(table_name: str, columns: list[str], row: tuple[Any, ...]) -> None:
    """Insert `row` with server-side binding. COPY and Django's cursor would hold its bytes as hex, several times."""
    names, placeholders = ", ".join(map(connection.ops.quote_name, columns)), ", ".join(["%s"] * len(columns))
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        cursor.execute(f"INSERT INTO {table_name} ({names}) VALUES ({placeholders})", row)


def _decode_row(line: bytes, binary_indexes: list[int]) -> tuple[Any, ...]:
    if not binary_indexes:
        return tuple(msgspec.json.decode(line))
    # Raw values point into `line`, so a large one is not copied before it is decoded from base64.
    return tuple(
        msgspec.json.decode(value, type=bytes if index in binary_indexes else Any)
        for index, value in enumerate(msgspec.json.decode(line, type=list[msgspec.Raw]))
    )
