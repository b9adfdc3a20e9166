import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.storage import default_storage
from django.db import connections

from annotator.batch_settings.actions import delete_batch
from mathvet.atomic_write import list_files
from mathvet.jobs import runner, snapshot
from mathvet.jobs.actions import cancel_jobs
from mathvet.models import Job
from review.exports import jobs, reader
from review.exports.actions import build_export_request, download_export, list_exports, start_export
from review.exports.writer import write_export
from tests.factories import CORRECT, add_items, make_batch, make_votes, run_jobs


@pytest.fixture
def single_row_chunks(monkeypatch):
    monkeypatch.setattr(reader, "CHUNK_SIZE", 1)
    monkeypatch.setattr(snapshot, "REPORT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(runner, "REPORT_INTERVAL_SECONDS", 0)


@pytest.fixture(autouse=True)
def disabled_broker(monkeypatch):
    monkeypatch.setattr("mathvet.jobs.broker.publish_job", lambda job: None)


def test_export_snapshot_excludes_concurrent_writes(transactional_db, annotators, single_row_chunks, tmp_path):
    batch = make_batch(3)
    last_item = batch.items.get(row=2)

    def vote_and_add_item():
        make_votes(last_item, annotators, CORRECT)
        add_items(batch, 1)
        connections.close_all()

    def write_concurrently(done, total):
        if done == 1:
            with ThreadPoolExecutor(1) as executor:
                executor.submit(vote_and_add_item).result()

    write_export(build_export_request([batch], "jsonl"), tmp_path / "out", write_concurrently)
    rows = [json.loads(line) for line in (tmp_path / "out").read_text().splitlines()]
    assert [(row["status"], row["votes"]) for row in rows] == [("open", [])] * 3
    assert (batch.votes.count(), batch.items.get(row=2).status) == (3, "settled")


def test_progress_is_visible_outside_snapshot_and_cancel_leaves_no_files(
    transactional_db, admin, single_row_chunks, settings
):
    export, progress_values = start_export([make_batch(5)], "hf", by=admin), []

    def record_progress_and_cancel(done, total):
        progress_values.append(Job.objects.get().done)
        if done == 2:
            cancel_jobs(Job.objects.all())

    runner.run_job(export.job_id, record_progress_and_cancel)
    export.refresh_from_db()
    assert (progress_values, export.file) == ([1, 2], "")
    assert list_files(settings.MATHVET_HOME) == []


@pytest.mark.parametrize("file_recorded", [False, True])
def test_job_retried_after_kill_completes_once(admin, settings, file_recorded):
    export = start_export([make_batch(3)], "jsonl", by=admin)
    run_jobs()
    if not file_recorded:
        list_exports(export.batches.get()).update(file="")
        jobs.get_temporary_directory(export, 1).mkdir()
        (jobs.get_temporary_directory(export, 1) / "export").write_text("half")
    Job.objects.update(state="queued", result=None)

    run_jobs()
    export.refresh_from_db()
    assert list_files(settings.MATHVET_HOME) == [f"files/{export.file}"]
    assert Job.objects.get().result["items"] == len(default_storage.open(export.file).readlines()) == 3


def test_stale_worker_stores_nothing(admin, settings, monkeypatch):
    export = start_export([make_batch(3)], "jsonl", by=admin)
    monkeypatch.setattr(jobs, "flush_to_disk", lambda path: Job.objects.update(attempt=2))
    run_jobs()
    export.refresh_from_db()
    assert (export.file, list_files(settings.MATHVET_HOME)) == ("", [])


def test_full_disk_fails_job_with_message(admin, settings, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    start_export([make_batch(3)], "hf", by=admin)
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    run_jobs()
    assert "disk is full" in Job.objects.get().error
    assert list_files(settings.MATHVET_HOME) == []


def test_export_uses_configured_storage_backend(admin, settings):
    settings.STORAGES = settings.STORAGES | {"default": {"BACKEND": "django.core.files.storage.InMemoryStorage"}}
    export = start_export([make_batch(3)], "jsonl", by=admin)
    run_jobs()
    export.refresh_from_db()
    assert len(download_export(export, by=admin)[0].readlines()) == 3
    assert list_files(settings.MATHVET_HOME) == []


def test_deleting_batch_deletes_every_export_that_contains_it(admin, settings, make_client, transactional_db):
    deleted_batch, other = make_batch(1), make_batch(1, "other")
    exports = [start_export(batches, "csv", by=admin) for batches in ([other], [deleted_batch], [other, deleted_batch])]
    run_jobs()
    queued_export = start_export([other, deleted_batch], "csv", by=admin)
    delete_batch(deleted_batch, "sums", by=admin)
    run_jobs()

    assert Job.objects.get(pk=queued_export.job_id).state == "cancelled"
    assert list(list_exports(other)) == exports[:1]
    assert list_files(settings.MATHVET_HOME) == [f"files/exports/{exports[0].pk}-1.csv"]
    statuses = [make_client(admin).get(f"/exports/{export.pk}/download/").status_code for export in exports]
    assert statuses == [200, 404, 404]
