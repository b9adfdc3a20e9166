"""A restore changes the site completely or not at all, and never runs beside another process."""

import os
from pathlib import Path

import pyarrow.parquet
import pytest

from tests.deployment.installation import Installation, write_rows
from tests.sandbox.task_factories import make_v1_task, write_parquet

pytestmark = pytest.mark.no_database

BACKUP_PATH = Path(__file__).with_name("stored_sites") / "0.1.zip"
KILLED_RESTORE = """
import os
from django.core.management import call_command
from mathvet.backups import restore
restore.{function} = lambda *arguments: os._exit(9)
call_command("restore", {path!r}, "--overwrite")
"""


def kill_restore_at(site, function):
    script = KILLED_RESTORE.format(function=function, path=str(BACKUP_PATH))
    assert site.run_unchecked("shell", "-c", script).returncode == 9


def test_killed_restore_leaves_old_site_or_completes_new_one(installation, tmp_path):
    installation.run_command("import", write_rows(tmp_path / "rows.jsonl", 3), "--batch", "mine")
    restored_file = installation.home / "files" / "exports" / "1-1.csv"

    kill_restore_at(installation, "create_marker")  # the last step before the commit
    assert (len(installation.export_rows("mine")), restored_file.exists()) == (3, False)

    kill_restore_at(installation, "resolve_staged_files")  # the first step after it
    assert installation.export_rows("demo")
    assert restored_file.exists()
    assert list(installation.home.glob("*restoring*")) == []


def test_restore_refuses_running_site(installation, tmp_path):
    client = installation.create_user_client("boss", "admin")
    installation.start_server()
    assert client("GET", "me/").ok
    environment = {
        "DATABASE_URL": installation.environment.get("DATABASE_URL", f"sqlite:///{installation.home}/mathvet.sqlite3")
    }
    for site in (installation, Installation(tmp_path, **environment)):
        result = site.run_unchecked("restore", BACKUP_PATH, "--overwrite")
        assert (result.returncode, "This site is in use" in result.stderr) == (1, True)
    assert client("GET", "me/").json()["username"] == "boss"


def test_bundle_larger_than_a_chunk_survives_backup_restore_and_export(installation, tmp_path):
    tasks = {"small": make_v1_task("1"), "large": make_v1_task("2")}
    tasks["large"]["environment/data.bin"] = os.urandom(7 * 2**20)
    installation.run_command("import", write_parquet(tmp_path / "in.parquet", tasks), "--batch", "tasks")
    installation.run_command("restore", installation.run_command("backup")["path"], "--overwrite")
    installation.run_command("export", "--batch", "tasks", "--format", "harbor", "--out", tmp_path / "out.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet") == pyarrow.parquet.read_table(tmp_path / "in.parquet")
