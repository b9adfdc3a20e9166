"""Erase what the previous migration leaves of the secrets: the tokens' shares, and SQLite's free pages and log."""

import contextlib
from typing import Any

from django.core.files.storage import default_storage
from django.db import migrations


def erase_plain_secrets(apps: Any, schema_editor: Any) -> None:
    with contextlib.suppress(FileNotFoundError):
        for name in default_storage.listdir("transient")[1]:
            default_storage.delete(f"transient/{name}")
    # A deleted provider's key can be in a free page too, so look for any provider in the history.
    has_used_providers = apps.get_model("mathvet", "Event").objects.filter(topic="model").exists()
    if schema_editor.connection.vendor == "sqlite" and (
        has_used_providers or apps.get_model("review", "Provider").objects.exists()
    ):
        schema_editor.execute("VACUUM")
        schema_editor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


class Migration(migrations.Migration):
    atomic = False  # VACUUM cannot run in a transaction
    dependencies = [("review", "0003_encrypt_secrets")]

    operations = [migrations.RunPython(erase_plain_secrets)]
