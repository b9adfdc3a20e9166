"""Encrypt the providers' keys, and move the Hub tokens of active pushes from storage to an encrypted column."""

import contextlib
import sqlite3
from typing import Any

from django.conf import settings
from django.core.files.storage import default_storage
from django.core.validators import MaxLengthValidator, RegexValidator
from django.db import migrations, models

from mathvet.db.frozen import CIPHERTEXT_PREFIX, EncryptedTextField, encrypt_secret


def encrypt_keys(apps: Any, schema_editor: Any) -> None:
    providers = apps.get_model("review", "Provider").objects
    for provider_id, key in list(providers.exclude(key__startswith=CIPHERTEXT_PREFIX).values_list("pk", "key")):
        schema_editor.execute("UPDATE review_provider SET key = %s WHERE id = %s", [encrypt_secret(key), provider_id])


def encrypt_keys_in_copies(apps: Any, schema_editor: Any) -> None:
    """Encrypt the keys in the copy of the SQLite file that was saved before this upgrade."""
    for path in (settings.MATHVET_HOME / "backups").glob("before-migration-*.sqlite3"):
        # A later copy has no table `review_endpoint`.
        with contextlib.suppress(sqlite3.DatabaseError), contextlib.closing(sqlite3.connect(path)) as database:
            database.create_function("encrypt_secret", 1, encrypt_secret)
            with database:
                cursor = database.execute(
                    "UPDATE review_endpoint SET key = encrypt_secret(key) WHERE key != '' AND key NOT LIKE ?",
                    [f"{CIPHERTEXT_PREFIX}%"],
                )
            if cursor.rowcount:
                database.execute("VACUUM")


def move_hub_tokens(apps: Any, schema_editor: Any) -> None:
    """A token was stored as two shares: a mask in the job's arguments, and the token XOR the mask in storage."""
    exports = apps.get_model("review", "Export").objects
    for job in list(apps.get_model("mathvet", "Job").objects.filter(kind="push_export")):
        mask = job.arguments.pop("mask", None)
        job.arguments["has_token"] = bool(mask)
        job.save(update_fields=["arguments"])
        if mask and job.state in ("queued", "running"):
            share_name = f"transient/push-{job.arguments['export_id']}"
            with contextlib.suppress(FileNotFoundError, ValueError), default_storage.open(share_name) as file:
                token = bytes(a ^ b for a, b in zip(file.read(), bytes.fromhex(mask), strict=True)).decode().rstrip()
                exports.filter(push=job).update(hub_token=token)
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.connection.check_constraints()  # pending trigger events would block a later ALTER TABLE


class Migration(migrations.Migration):
    dependencies = [("review", "0002_rename_endpoint_provider"), ("mathvet", "0002_job_kinds")]

    operations = [
        migrations.AlterField("provider", "key", models.TextField(blank=True)),
        migrations.RunPython(encrypt_keys),
        migrations.RunPython(encrypt_keys_in_copies),
        migrations.AlterField(
            "provider",
            "key",
            EncryptedTextField(
                blank=True,
                help_text="It is never shown again. Left empty, it stays as it is, unless the address changes.",
                validators=[
                    MaxLengthValidator(2000),
                    RegexValidator(r"\A[!-~]*\Z", "A key has no spaces, and only ASCII characters."),
                ],
                verbose_name="key",
            ),
        ),
        migrations.RemoveField("export", "holds_token"),
        migrations.AddField("export", "hub_token", EncryptedTextField(default="")),
        migrations.RunPython(move_hub_tokens),
    ]
