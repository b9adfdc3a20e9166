"""The layout of a backup: a zip with a manifest, a JSON Lines file for each table, and the stored files."""

from typing import Any

import msgspec
from django.db.models import Model

from mathvet.db.migration import PROJECT_APPS

MANIFEST_FILENAME = "mathvet-backup.json"
TABLES_PREFIX, FILES_PREFIX = "tables/", "files/"


class Table(msgspec.Struct):
    columns: list[str]
    rows: int
    # the sequence's last value; ids must not be reused, as the history refers to deleted rows
    last_id: int | None


class Manifest(msgspec.Struct):
    made_at: str
    migrations: list[tuple[str, str]]  # the latest migration of each app
    tables: dict[str, Table]
    files: int


def list_project_models(apps: Any) -> list[type[Model]]:
    return [model for model in apps.get_models(include_auto_created=True) if model._meta.app_label in PROJECT_APPS]
