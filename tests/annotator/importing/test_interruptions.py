"""An interrupted import leaves no items to label, and a retried import completes exactly once."""

import gzip
import json
import os
import subprocess
import time
from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.utils import timezone

from annotator.importing import chunks, item_writer
from annotator.importing.actions import create_draft_import, start_import
from annotator.labelling.serving import serve_next_item
from annotator.models import Batch, Content, Import, Item
from annotator.taxonomy import Labels
from mathvet.errors import UserError
from mathvet.jobs.actions import cancel_jobs
from mathvet.jobs.runner import run_job
from mathvet.models import Job
from tests.factories import make_vote
from tests.live_server import MANAGE_COMMAND, get_database_url


def make_rows(count, prefix="Sum"):
    return [{"question": f"{prefix} {number}?"} for number in range(count)]


def create_import_job(path):
    return start_import(create_draft_import("sums", by=None, paths=[path]), by=None, in_background=False)


@pytest.fixture
def call_after_first_chunk(monkeypatch):
    """Return a function that registers a callback to run once, after an import writes its first chunk."""
    monkeypatch.setattr(chunks, "MAX_CHUNK_ROWS", 2)
    original_write, callbacks = item_writer._ItemWriter._write_chunk, []

    def write_and_call(*arguments):
        original_write(*arguments)
        if callbacks:
            callbacks.pop()()

    monkeypatch.setattr(item_writer._ItemWriter, "_write_chunk", write_and_call)
    return callbacks.append


def test_truncated_file_leaves_batch_unchanged(run_command, write_jsonl, tmp_path):
    run_command("import", write_jsonl(*make_rows(1, "First")), "--batch", "sums")
    compressed = gzip.compress("".join(json.dumps(row | {"pad": "x" * 200}) + "\n" for row in make_rows(3000)).encode())
    (tmp_path / "cut.gz").write_bytes(compressed[:-200])
    (tmp_path / "whole.gz").write_bytes(compressed)
    with pytest.raises(CommandError, match="cannot be read"):
        run_command("import", tmp_path / "cut.gz", "--batch", "sums")
    assert (Batch.objects.get().size, Item.objects.count(), Content.objects.count()) == (1, 1, 1)
    assert run_command("import", tmp_path / "whole.gz", "--batch", "sums")["imported"] == 3000


def test_uncommitted_rows_are_not_served_and_cancelled_import_leaves_no_batch(
    write_jsonl, call_after_first_chunk, annotators
):
    job, served = create_import_job(write_jsonl(*make_rows(6))), []

    def serve_and_cancel():
        served.append((Item.objects.count(), serve_next_item("sums", annotators[0]).content))
        cancel_jobs(Job.objects.all())

    call_after_first_chunk(serve_and_cancel)
    run_job(job.pk)
    assert served == [(2, None)]
    assert not Batch.objects.exists()
    assert not Item.objects.exists()


def test_stale_worker_cannot_corrupt_next_import(db, write_jsonl, call_after_first_chunk):
    stalled_job, next_job = (
        create_import_job(write_jsonl(*make_rows(6))),
        create_import_job(write_jsonl(*make_rows(3, "Other"), name="other.jsonl")),
    )

    def expire_heartbeat_and_run_next_job():
        Job.objects.filter(pk=stalled_job.pk).update(alive_at=timezone.now() - timedelta(minutes=1))
        run_job(next_job.pk)

    call_after_first_chunk(expire_heartbeat_and_run_next_job)
    run_job(stalled_job.pk)
    assert list(Content.objects.order_by("item__row").values("question")) == make_rows(3, "Other")
    assert list(Job.objects.order_by("pk").values_list("state", flat=True)) == ["failed", "done"]


def test_committed_import_job_is_idempotent(db, write_jsonl):
    job = create_import_job(write_jsonl(*make_rows(2)))
    for _ in range(2):
        Job.objects.update(state="queued")
        run_job(job.pk)
        assert Job.objects.get().result["imported"] == Item.objects.count() == 2


def spawn_import_process(path):
    environment = os.environ | {"DATABASE_URL": get_database_url()}
    command = [*MANAGE_COMMAND, "import", path, "--batch", "sums", "--json"]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def test_killed_import_exposes_no_items_and_completes_once_on_retry(transactional_db, write_jsonl):
    with spawn_import_process(write_jsonl(*make_rows(20_000))) as process:
        while process.poll() is None and not Item.objects.exists():
            time.sleep(0.005)
        process.kill()
    assert Batch.objects.get().size == 0 < Item.objects.count()
    Job.objects.update(state="queued")  # Requeue the job, as the stale-job check does.
    run_job(Job.objects.get().pk)
    assert Batch.objects.get().size == Item.objects.count() == Import.objects.get().report["imported"] == 20_000


def test_concurrent_imports_into_new_batch_are_serialized(transactional_db, write_jsonl):
    processes = [spawn_import_process(write_jsonl(*make_rows(count), name=f"{count}.jsonl")) for count in (5000, 6000)]
    reports = [json.loads(process.communicate()[0]) for process in processes]
    assert sum(report["imported"] for report in reports) == Batch.objects.get().size == Item.objects.count() == 6000


def test_first_import_requeued_while_stalled_completes(db, write_jsonl, call_after_first_chunk):
    job = create_import_job(write_jsonl(*make_rows(5)))
    call_after_first_chunk(lambda: Job.objects.update(state="queued"))
    run_job(job.pk)
    run_job(job.pk)
    assert (Job.objects.get().state, Batch.objects.get().size) == ("done", 5)


def list_visible_questions():
    return list(Batch.objects.get().items.order_by("row").values_list("row", "content__question"))


@pytest.mark.parametrize("interruption", ["cancel", "error", "vote"])
def test_interrupted_correction_keeps_the_replaced_import(
    run_command, write_jsonl, call_after_first_chunk, annotators, interruption
):
    import_id = run_command("import", write_jsonl(*make_rows(3)), "--batch", "sums")["id"]
    expected_questions, observed_questions = list_visible_questions(), []

    def interrupt_correction():
        observed_questions.extend(list_visible_questions())
        if interruption == "cancel":
            cancel_jobs(Job.objects.all())
        elif interruption == "vote":
            make_vote(Batch.objects.get().items.get(row=1), annotators[0], Labels("correct"))
        else:
            raise UserError("The disk is full.")

    call_after_first_chunk(interrupt_correction)
    draft = create_draft_import("sums", by=None, paths=[write_jsonl(*make_rows(5, "Other"), name="other.jsonl")])
    run_job(start_import(draft, by=None, in_background=False, replace=import_id).pk)
    assert observed_questions == list_visible_questions() == expected_questions
    assert (Item.objects.count(), Import.objects.get(pk=import_id).undone_at) == (3, None)
    assert run_command("import", write_jsonl(*make_rows(3)), "--batch", "sums")["duplicates"] == 3


def test_correction_killed_after_its_commit_deletes_the_replaced_items_on_retry(run_command, write_jsonl, monkeypatch):
    import_id = run_command("import", write_jsonl(*make_rows(3)), "--batch", "sums")["id"]
    draft = create_draft_import("sums", by=None, paths=[write_jsonl(*make_rows(1, "Other"))])
    job = start_import(draft, by=None, in_background=False, replace=import_id)
    with monkeypatch.context() as patch:
        patch.setattr(item_writer, "delete_hidden_items", lambda _run, _lock: None)
        patch.setattr(item_writer.ImportLock, "release_lock", lambda _lock: None)
        run_job(job.pk)
    assert (list_visible_questions(), Item.objects.count()) == ([(0, "Other 0?")], 4)
    Job.objects.filter(pk=job.pk).update(state="queued")
    run_job(job.pk)
    assert (Item.objects.count(), Import.objects.get(pk=draft.pk).turn) == (1, None)
