"""Secrets are encrypted in the database and in backups, including those that version 0.1 stored."""

import contextlib
import json
import secrets
import sqlite3
import subprocess
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.live_server import MANAGE_COMMAND

pytestmark = pytest.mark.no_database

KEY, HUB_TOKEN = "sk-plain-0123456789", "hf_plain0123456789"


def insert_row(database, table, **values):
    database.execute(
        f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})", [*values.values()]
    )


def evaluate(site, expression):
    return site.run_unchecked("shell", "-v0", "-c", f"print({expression})").stdout.strip()


@contextlib.contextmanager
def open_initial_database(site):
    assert site.run_unchecked("migrate", "review", "0001").returncode == 0
    with contextlib.closing(sqlite3.connect(site.home / "mathvet.sqlite3")) as database, database:
        database.execute("PRAGMA secure_delete = off")
        yield database


def test_upgrade_encrypts_secrets_and_revokes_links_of_former_admins(make_installation):
    site, mask, now = make_installation(), secrets.token_bytes(2048), datetime.now(UTC).replace(tzinfo=None)
    with open_initial_database(site) as database:
        limits = {"at_once": 4, "per_minute": 0, "max_tokens": 9, "timeout": 9}
        insert_row(database, "review_endpoint", name="local", url="http://127.0.0.1:9/v1", model="m", key=KEY, **limits)
        arguments = json.dumps({"export_id": 1, "repository": "team/sums", "public": False, "mask": mask.hex()})
        job = {"title": "Push", "queue": "files", "language": "en", "state": "queued", "error": "", "attempt": 0}
        job |= {"created_at": str(now), "alive_at": str(now), "done": 0, "total": 0}
        insert_row(database, "mathvet_job", function="review.exports.pushing.push_export", arguments=arguments, **job)
        export = {"batch_names": "[]", "format": "hf", "licence": "mit", "file": "", "size": 0, "newest_vote": 0}
        insert_row(database, "review_export", push_id=1, holds_token=True, **export)
        for user_id, name in enumerate(["former", "current"], 1):
            account = {"password": "!", "role": "admin", "is_active": True, "simulated": False}
            insert_row(database, "mathvet_user", username=name, pseudonym=name, **account)
            created_at = now - timedelta(hours=user_id)
            event = {"at": str(created_at), "actor_id": user_id, "topic": "people", "details": "{}"}
            insert_row(database, "mathvet_event", summary="Made an invitation", **event)
            expires_at = str(created_at + timedelta(days=7))
            insert_row(database, "mathvet_invitation", digest=name, role="admin", expires_at=expires_at)
        details = json.dumps({"name": "former", "role": "admin", "active": False})
        insert_row(database, "mathvet_event", at=str(now), topic="people", summary="Changed a person", details=details)
    share_path = site.home / "files" / "transient" / "push-1"
    share_path.parent.mkdir(parents=True)
    share_path.write_bytes(bytes(a ^ b for a, b in zip(HUB_TOKEN.encode().ljust(2048), mask, strict=True)))

    with zipfile.ZipFile(site.run_command("backup")["path"]) as archive:
        contents = [archive.read(name) for name in archive.namelist()]
    contents += [path.read_bytes() for path in site.home.rglob("*") if path.is_file()]
    assert not any(secret.encode() in content for secret in (KEY, HUB_TOKEN) for content in contents)
    assert not share_path.exists()
    stored_values = "Provider.objects.get().key, Export.objects.get().hub_token, Invitation.objects.get().created_by"
    assert evaluate(site, stored_values) == f"{KEY} {HUB_TOKEN} current"


def test_restore_without_secret_key_asks_for_endpoint_key_again(make_installation):
    first, second = make_installation(MATHVET_ENDPOINT_KEY=KEY), make_installation()
    first.run_command("endpoint", "local", "--url", "http://127.0.0.1:9/v1", "--model", "m")
    result = second.run_unchecked("restore", first.run_command("backup")["path"])
    assert "Enter them again: local (key)" in result.stdout
    assert "MATHVET_ENDPOINT_KEY" in second.run_unchecked("endpoint", "local").stderr
    second.environment["MATHVET_SECRET_KEY"] = (first.home / "secret_key").read_text()
    assert evaluate(second, "Provider.objects.get().key") == KEY


def test_plain_key_in_earlier_backup_is_encrypted_on_restore(installation, tmp_path):
    stored_path, table = Path(__file__).with_name("stored_sites") / "0.1.zip", "review_endpoint"
    values = {"name": "local", "url": "http://127.0.0.1:9/v1", "model": "m", "key": KEY}
    with zipfile.ZipFile(stored_path) as stored, zipfile.ZipFile(tmp_path / "old.zip", "w") as archive:
        columns = json.loads(stored.read("mathvet-backup.json"))["tables"][table]["columns"]
        row = json.dumps([values.get(column, 1) for column in columns])
        for name in stored.namelist():
            archive.writestr(name, row if name == f"tables/{table}.jsonl" else stored.read(name))
    assert installation.run_command("restore", tmp_path / "old.zip")["unreadable_secrets"] == []
    with zipfile.ZipFile(installation.run_command("backup")["path"]) as archive:
        assert KEY.encode() not in archive.read("tables/review_provider.jsonl")
    assert evaluate(installation, "Provider.objects.get().key") == KEY


def test_worker_waits_for_another_process_to_migrate(make_installation, redis):
    site = make_installation(CELERY_BROKER_URL=redis.url)
    command = [*MANAGE_COMMAND, "worker"]
    with subprocess.Popen(command, env=site.environment, stderr=subprocess.PIPE, text=True) as worker:
        try:
            assert "Waiting" in worker.stderr.readline()
            site.create_user_client("first")
            assert "Taking jobs" in worker.stderr.readline()
        finally:
            worker.kill()
