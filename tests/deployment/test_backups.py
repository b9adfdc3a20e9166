import contextlib
import json
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.deployment.installation import ApiClient, write_rows

pytestmark = pytest.mark.no_database

STORED_BACKUPS = sorted(Path(__file__).with_name("stored_sites").glob("*.zip"))
RENAMED_TABLES = {"review_endpoint": "review_provider"}


def read_backup(backup):
    with zipfile.ZipFile(backup) as archive:
        tables = json.loads(archive.read("mathvet-backup.json"))["tables"]
        rows = {name: archive.read(f"tables/{name}.jsonl").splitlines() for name in tables}
        files = {name: archive.read(name) for name in archive.namelist() if name.startswith("files/")}
    return {
        name: [dict(zip(tables[name]["columns"], json.loads(row), strict=True)) for row in rows[name]] for name in rows
    }, files


def normalize_backup(backup):
    """Return the tables and files of `backup` in a form comparable across databases.

    PostgreSQL preserves neither row order nor the formatting of the one JSON column.
    """
    tables, files = read_backup(backup)
    for item in tables["annotator_item"]:
        item["traits"] = json.loads(item["traits"])
    return {name: sorted(json.dumps(row, sort_keys=True) for row in rows) for name, rows in tables.items()}, files


def test_backup_round_trips_between_sqlite_and_postgresql(make_installation, postgres, tmp_path):
    first, second, third = (
        make_installation(),
        make_installation(DATABASE_URL=postgres.create_database()),
        make_installation(),
    )
    first.run_command("restore", STORED_BACKUPS[-1])
    token = first.create_user_client("boss", "admin").token
    first.run_command("backup", tmp_path / "first.zip")
    second.run_command("restore", tmp_path / "first.zip")
    second.run_command("backup", tmp_path / "second.zip")
    third.run_command("restore", tmp_path / "second.zip")
    assert (
        normalize_backup(third.run_command("backup")["path"])
        == normalize_backup(tmp_path / "second.zip")
        == normalize_backup(tmp_path / "first.zip")
    )
    assert second.export_rows("demo") == first.export_rows("demo")
    second.start_server()
    assert isinstance(ApiClient(second.url, token).vote_on_next_item("demo"), str)


@pytest.mark.parametrize("backup_path", STORED_BACKUPS, ids=lambda path: path.stem)
def test_backup_from_earlier_version_restores_completely(installation, backup_path, tmp_path):
    """Never replace a stored backup. Add one with each release that has a migration."""
    installation.run_command("restore", backup_path)
    (old_tables, old_files), (new_tables, new_files) = (
        read_backup(backup_path),
        read_backup(installation.run_command("backup")["path"]),
    )
    assert {name: len(new_tables[RENAMED_TABLES.get(name, name)]) for name in old_tables} == {
        name: len(rows) for name, rows in old_tables.items()
    }
    assert new_files == old_files
    expected = [json.loads(line) for line in backup_path.with_suffix(".jsonl").read_bytes().splitlines()]
    for expected_row, row in zip(expected, installation.export_rows("demo"), strict=True):
        assert {name: row[name] for name in expected_row} == expected_row


def test_backup_of_running_site_is_consistent_snapshot(installation, make_installation, tmp_path):
    installation.run_command("import", write_rows(tmp_path / "rows.jsonl", 5000), "--batch", "sums", "--raters", "1")
    client = installation.create_user_client("annotator")
    installation.start_server()
    with ThreadPoolExecutor(1) as pool:
        backup, votes = pool.submit(installation.run_command, "backup"), []
        while not backup.done() and len(votes) < 4000:
            votes.append(client.vote_on_next_item("sums"))
    assert all(isinstance(vote, str) for vote in votes)
    tables, _files = read_backup(backup.result()["path"])
    settled = {item["id"] for item in tables["annotator_item"] if item["status"] == "settled"}
    assert {vote["item_id"] for vote in tables["annotator_vote"]} == settled != set()


def test_restore_requires_overwrite_flag_and_backs_up_replaced_data(installation, tmp_path):
    installation.run_command("import", write_rows(tmp_path / "rows.jsonl", 3), "--batch", "mine")
    (tmp_path / "cut.zip").write_bytes(STORED_BACKUPS[-1].read_bytes()[:-100])
    assert "has data" in installation.run_unchecked("restore", STORED_BACKUPS[-1]).stderr
    assert "damaged" in installation.run_unchecked("restore", tmp_path / "cut.zip", "--overwrite").stderr
    replaced_backup = installation.run_command("restore", STORED_BACKUPS[-1], "--overwrite")["replaced"]
    assert "no batch" in installation.run_unchecked("agreement", "--batch", "mine").stderr
    installation.run_command("restore", replaced_backup, "--overwrite")
    assert len(installation.export_rows("mine")) == 3


def test_sqlite_is_backed_up_before_migration(make_installation):
    site = make_installation()
    site.create_user_client("early")
    assert not (site.home / "backups").exists()
    assert site.run_unchecked("migrate", "sessions", "zero").returncode == 0
    site.start_server()
    [backup_path] = (site.home / "backups").iterdir()
    database = sqlite3.connect(backup_path)
    assert database.execute("SELECT username FROM mathvet_user").fetchall() == [("early",)]
    assert database.execute("SELECT name FROM sqlite_master WHERE name = 'django_session'").fetchall() == []


def test_database_from_newer_version_is_rejected_with_message(make_installation):
    site = make_installation()
    site.create_user_client("early")
    with contextlib.closing(sqlite3.connect(site.home / "mathvet.sqlite3")) as database, database:
        database.execute("INSERT INTO django_migrations (app, name, applied) VALUES ('review', '0099_x', '2030-01-01')")
    result = site.run_unchecked("adduser", "late")
    assert (result.returncode, "a newer MathVet" in result.stderr) == (1, True)
