"""Test process kills, restarts and a full disk: acknowledged writes persist and jobs resume automatically."""

import contextlib
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
import requests

from tests.deployment.installation import ApiClient, write_rows
from tests.live_server import MANAGE_COMMAND, wait_until
from tests.sandbox.task_factories import make_v2_task, write_parquet

pytestmark = pytest.mark.no_database


@pytest.fixture
def cluster(make_installation, postgres, redis):
    """Return (installation, admin client) for two web processes on PostgreSQL and Redis, with no worker started."""
    site = make_installation(DATABASE_URL=postgres.create_database(), CELERY_BROKER_URL=redis.url)
    admin = site.create_user_client("boss", "admin")
    site.start_server("--processes", "2")
    return site, admin


def write_task_file(directory, count):
    return write_parquet(
        directory / "tasks.parquet", {f"task-{number}": make_v2_task(str(number)) for number in range(count)}
    )


def test_every_acknowledged_vote_survives_a_kill_under_load(installation, tmp_path):
    installation.run_command("import", write_rows(tmp_path / "rows.jsonl", 2000), "--batch", "sums")
    clients, acknowledged = [installation.create_user_client(f"annotator-{number}") for number in range(4)], []
    server = installation.start_server()

    def cast_votes(client):
        with contextlib.suppress(requests.RequestException):
            for _ in range(2000):
                acknowledged.append(client.vote_on_next_item("sums"))

    with ThreadPoolExecutor(len(clients)) as pool:
        for client in clients:
            pool.submit(cast_votes, client)
        wait_until(lambda: len(acknowledged) > 200)
        installation.kill_process(server)
    vote_counts = {row["question"]: len(row["votes"]) for row in installation.export_rows("sums")}
    assert all(acknowledged.count(question) <= vote_counts[question] <= 3 for question in acknowledged)
    installation.start_server()
    assert clients[0].vote_on_next_item("sums") in vote_counts


def test_import_audit_and_export_complete_once_after_worker_kill(cluster, tmp_path):
    site, admin = cluster

    def kill_worker_and_wait_for_job(job):
        killed_worker = site.start_worker()
        wait_until(lambda: admin.get_job(job)["state"] == "running" and admin.get_job(job)["done"] > 0)
        site.kill_process(killed_worker)
        assert admin.get_job(job)["state"] == "running"
        replacement_workers = [site.start_worker(), site.start_worker()]
        result = admin.wait_for_job(job)
        for worker in replacement_workers:
            site.kill_process(worker)
        return result

    assert (
        kill_worker_and_wait_for_job(admin.upload_file("sums", write_rows(tmp_path / "rows.jsonl", 80_000)))["imported"]
        == 80_000
    )
    kill_worker_and_wait_for_job(admin("POST", "exports/", json={"batches": ["sums"], "format": "jsonl"}).json())
    [export_path] = site.home.glob("files/exports/**/*.jsonl")
    assert (
        len(set(export_path.read_text().splitlines()))
        == admin("GET", "batches/sums/progress/").json()["size"]
        == 80_000
    )

    site.run_command("import", write_task_file(tmp_path, 110), "--batch", "tasks")
    assert kill_worker_and_wait_for_job(admin("POST", "batches/tasks/audit/").json())["counts"]["spoofable"] == 110
    summaries = [entry["summary"] for entry in admin("GET", "history/").json()["entries"]]
    assert (summaries.count("Imported items"), summaries.count("Audited the tasks")) == (2, 1)


def test_sandbox_job_waits_for_sandbox_worker_without_shared_directory(cluster, make_installation, tmp_path):
    site, admin = cluster
    site.start_worker("files")
    admin.wait_for_job(admin.upload_file("tasks", write_task_file(tmp_path, 2)))
    audit = admin("POST", "batches/tasks/audit/").json()
    assert admin.wait_for_job(admin.upload_file("sums", write_rows(tmp_path / "rows.jsonl", 5)))["imported"] == 5
    assert admin.get_job(audit)["state"] == "queued"
    make_installation(**{name: site.environment[name] for name in ("DATABASE_URL", "CELERY_BROKER_URL")}).start_worker(
        "sandbox"
    )
    assert admin.wait_for_job(audit)["counts"]["faulty"] == 2


def test_jobs_resume_after_redis_and_postgresql_restart(cluster, postgres, redis, tmp_path):
    site, admin = cluster
    site.start_worker()
    admin.wait_for_job(admin.upload_file("sums", write_rows(tmp_path / "rows.jsonl", 5)))

    redis.stop()
    queued_job = admin.upload_file("unannounced", tmp_path / "rows.jsonl")
    assert admin.vote_on_next_item("sums").startswith("Q")
    redis.start()
    assert admin.wait_for_job(queued_job)["imported"] == 5

    running_job = admin.upload_file("large", write_rows(tmp_path / "large.jsonl", 80_000))
    wait_until(lambda: admin.get_job(running_job)["done"] > 0)
    postgres.stop()
    try:
        error_response = admin.vote_on_next_item("sums")
    finally:
        postgres.start()
    assert (error_response.status_code, "database is not answering" in error_response.text) == (503, True)
    assert admin.vote_on_next_item("sums").startswith("Q")
    assert admin.wait_for_job(running_job)["imported"] == 80_000
    with psycopg.connect(site.environment["DATABASE_URL"]) as database:
        assert database.execute("SELECT count(*) FROM annotator_item").fetchone() == (80_010,)


def test_full_disk_is_reported_and_corrupts_nothing(make_installation, tmp_path):
    unshare_command = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare_command, "true"]).returncode:
        pytest.skip("a small disk needs user namespaces")
    prepared, site = make_installation(), make_installation()
    prepared.run_command("import", write_rows(tmp_path / "rows.jsonl", 3000), "--batch", "sums")
    admin = ApiClient(site.url, prepared.create_user_client("boss", "admin").token)
    script = f'mount -t tmpfs -o size=16m tmpfs {site.home} && cp -a {prepared.home}/. {site.home} && exec "$@"'
    server = site.start_server(command_prefix=[*unshare_command, "sh", "-c", script, "sh"])
    home = Path(f"/proc/{server.pid}/root{site.home}")
    acknowledged = [admin.vote_on_next_item("sums")]
    with contextlib.suppress(OSError):
        (home / "filler").write_bytes(bytes(16 * 2**20))

    while isinstance(outcome := admin.vote_on_next_item("sums"), str):
        acknowledged.append(outcome)
    assert (outcome.status_code, "disk is full" in outcome.text) == (503, True)
    assert "disk is full" in admin.upload_file("more", tmp_path / "rows.jsonl")["detail"]

    (home / "filler").unlink()
    acknowledged.append(admin.vote_on_next_item("sums"))
    assert admin("GET", "batches/sums/progress/").json()["votes"] == len(set(acknowledged))
    database = f"sqlite3.connect('{site.home}/mathvet.sqlite3')"
    check = f"import sqlite3; print({database}.execute('PRAGMA integrity_check').fetchone())"
    nsenter_command = ["nsenter", "--target", str(server.pid), "--user", "--mount", "--preserve-credentials"]
    assert subprocess.check_output([*nsenter_command, MANAGE_COMMAND[0], "-c", check], text=True) == "('ok',)\n"
