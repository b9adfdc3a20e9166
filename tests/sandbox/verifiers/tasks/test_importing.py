import io
import json
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from annotator.batch_settings.actions import delete_batch
from annotator.models import Batch
from sandbox.models import Audit, Bundle, Task
from sandbox.verifiers.audit.actions import audit_bundle
from sandbox.verifiers.tasks.actions import delete_unused_bundles, store_bundle
from tests.sandbox.task_batches import make_task_batch
from tests.sandbox.task_factories import build_tar, make_link_entry, make_v1_task, make_v2_task, write_parquet

pytestmark = pytest.mark.django_db


def run_import(path):
    stdout = io.StringIO()
    call_command("import", str(path), "--batch", "tasks", "--json", stdout=stdout, stderr=io.StringIO())
    return json.loads(stdout.getvalue())


def get_counts(report):
    return report["imported"], report["duplicates"], report["rejected"]


def test_a_task_becomes_an_item_and_keeps_its_bytes(tmp_path):
    bundle = build_tar(*make_v2_task(r"\frac{1}{2}", question="Halve $1$.").items())
    assert get_counts(run_import(write_parquet(tmp_path / "set.parquet", {"half": bundle}))) == (1, 0, 0)
    task = Task.objects.get()
    assert (task.path, bytes(task.original.data), task.changed) == ("half", bundle, False)
    content = task.item.content
    assert content.question == "Halve $1$.\n\nWrite the answer to answer.txt.\n"
    assert (content.answer, content.reference_answer, content.source_id) == (None, r"\frac{1}{2}", "half")


def test_invalid_tasks_are_rejected_individually_with_reasons(tmp_path):
    tasks = {
        "linked": build_tar(make_link_entry("tests/test.sh", "../x")),
        "good": make_v1_task(),
        "mute": {"task.toml": b""},
        "garbled": make_v1_task() | {"instruction.md": b"\xff"},
    }
    report = run_import(write_parquet(tmp_path / "set.parquet", tasks))
    assert get_counts(report) == (1, 0, 3)
    for reason in ("linked: ", "is a link", "has no instruction.md", "not UTF-8"):
        assert reason in str(report)


def test_only_the_same_bytes_under_the_same_path_are_a_duplicate(tmp_path):
    run_import(write_parquet(tmp_path / "first.parquet", {"a": make_v1_task(), "b": make_v1_task()}))
    assert get_counts(
        run_import(write_parquet(tmp_path / "second.parquet", {"a": make_v1_task(), "b": make_v2_task()}))
    ) == (1, 1, 0)
    assert list(Task.objects.filter_by_batch(Batch.objects.get()).order_by("row").values_list("path", flat=True)) == [
        "a",
        "b",
        "b",
    ]


def test_directory_and_archive_import_same_tasks(tmp_path):
    members = [(f"set/{path}/{name}", data) for path in "ab" for name, data in make_v1_task(path).items()]
    for name, data in members:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    (tmp_path / "set.tar.gz").write_bytes(build_tar(*members))
    assert get_counts(run_import(tmp_path / "set")) == (2, 0, 0)
    assert get_counts(run_import(tmp_path / "set.tar.gz")) == (0, 2, 0)


def test_unused_bundles_are_deleted_unless_shared_or_recent():
    deleted, tasks = make_task_batch(
        {"own": make_v1_task("1"), "shared": make_v1_task("2"), "drafted": make_v1_task("3")}, "deleted"
    )
    _, [kept] = make_task_batch({"shared": make_v1_task("2")}, "kept")
    audit_bundle(tasks[0].current)
    delete_batch(deleted, "deleted", by=None)
    Bundle.objects.update(stored_at=timezone.now() - timedelta(days=2))
    draft = store_bundle(make_v1_task("3"))
    delete_unused_bundles(timedelta(days=1))
    assert set(Bundle.objects.all()) == {kept.current, draft}
    assert not Audit.objects.exists()


def test_deleting_batch_removes_unshared_bundles():
    deleted_batch, [unshared_task, _shared] = make_task_batch(
        {"own": make_v1_task("1"), "shared": make_v1_task("2")}, "doomed"
    )
    _, [kept] = make_task_batch({"shared": make_v1_task("2")}, "kept")
    audit_bundle(unshared_task.current)
    delete_batch(deleted_batch, "doomed", by=None)
    assert list(Bundle.objects.all()) == [kept.current]
    assert not Audit.objects.exists()


def test_corrected_tasks_have_the_rows_of_their_items(tmp_path, run_command):
    import_id = run_import(write_parquet(tmp_path / "first.parquet", {"a": make_v1_task()}))["id"]
    path = write_parquet(tmp_path / "second.parquet", {"b": make_v1_task("1"), "c": make_v1_task("2")})
    run_command("import", path, "--batch", Batch.objects.get().name, "--replace", str(import_id))
    assert list(Task.objects.order_by("row").values_list("path", "row", "item__row")) == [("b", 0, 0), ("c", 1, 1)]
