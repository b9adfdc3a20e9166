import io
import shutil
import stat
import tarfile
import zipfile

import pytest

from mathvet.errors import UserError
from sandbox.bundles import repack_bundle, unpack_bundle
from sandbox.bundles.sources import is_task_set, open_task_set
from tests.sandbox.task_factories import build_tar, make_link_entry, make_v1_task, make_v2_task, write_parquet

TASKS = {"one": make_v1_task("1"), "two": make_v2_task("2")}
MEMBERS = [(f"set/{path}/{name}", data) for path, files in TASKS.items() for name, data in files.items()]


def read_task_set(path):
    assert is_task_set(path)
    with open_task_set(path, path.name) as task_set:
        tasks = {task.path: task.error or unpack_bundle(task.bundle) for task in task_set.tasks}
    assert task_set.count == len(tasks)
    return tasks


@pytest.fixture
def task_directory(tmp_path):
    for name, data in [*MEMBERS, ("set/README.md", b""), ("set/one/.DS_Store", b"")]:
        path = tmp_path / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return tmp_path / "in"


@pytest.mark.parametrize("archive_format", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_archive_and_directory_yield_same_tasks(task_directory, tmp_path, archive_format):
    archive = tmp_path / shutil.make_archive(tmp_path / "set", archive_format, task_directory)
    assert read_task_set(archive) == read_task_set(task_directory) == TASKS


def test_empty_directory_survives_import_and_repacking(task_directory):
    (task_directory / "set/one/environment/data/input").mkdir(parents=True)
    with open_task_set(task_directory / "set/one", "one") as task_set:
        [task] = task_set.tasks
    with tarfile.open(fileobj=io.BytesIO(repack_bundle(task.bundle, {"instruction.md": b"Add."}))) as tar:
        assert tar.getnames() == ["environment", "environment/data", "environment/data/input", "instruction.md"]
    assert unpack_bundle(repack_bundle(task.bundle, {"environment/data": b"1"})) == {"environment/data": b"1"}


def test_single_task_is_named_after_its_directory(task_directory):
    assert read_task_set(task_directory / "set" / "one") == {"one": TASKS["one"]}


def test_parquet_preserves_bundle_bytes_and_rejects_invalid_rows_individually(tmp_path):
    bundle = build_tar(*make_v1_task().items())
    path = write_parquet(tmp_path / "set", {"bad": b"junk", "empty": None, "good": bundle})
    with open_task_set(path, "set") as task_set:
        invalid, empty, valid = task_set.tasks
    assert "not a whole" in invalid.error
    assert "no bytes" in empty.error
    assert (valid.bundle, valid.error) == (bundle, "")


@pytest.mark.parametrize(
    ("member", "reason"),
    [(("set/two/../../../x", b""), "leads out"), (make_link_entry("set/two/tests/x", "../y"), "is a link")],
)
def test_invalid_archive_member_rejects_only_its_task(tmp_path, member, reason):
    (tmp_path / "set").write_bytes(build_tar(*MEMBERS, member))
    tasks = read_task_set(tmp_path / "set")
    assert tasks["one"] == TASKS["one"]
    assert reason in tasks["two"]


def test_path_traversal_member_outside_tasks_is_reported(tmp_path):
    (tmp_path / "set").write_bytes(build_tar(*MEMBERS, ("../x", b"")))
    tasks = read_task_set(tmp_path / "set")
    assert "leads out" in tasks.pop("../x")
    assert tasks == TASKS


def test_symlinks_in_directory_are_not_followed(task_directory):
    (task_directory / "set/two/data").symlink_to(task_directory / "set/one")
    (task_directory / "set/three").symlink_to(task_directory / "set/one")
    tasks = read_task_set(task_directory)
    assert tasks.pop("one") == TASKS["one"]
    assert len(tasks) == 2
    assert all("is a link" in problem for problem in tasks.values())


def test_symlink_in_zip_rejects_its_task(tmp_path):
    with zipfile.ZipFile(tmp_path / "set", "w") as archive:
        for name, data in MEMBERS:
            archive.writestr(name, data)
        entry = zipfile.ZipInfo("set/two/x")
        entry.external_attr = stat.S_IFLNK << 16
        archive.writestr(entry, "../y")
    assert "is a link" in read_task_set(tmp_path / "set")["two"]


def test_truncated_archive_is_rejected(tmp_path):
    (tmp_path / "set").write_bytes(build_tar(*MEMBERS)[:-30])
    with pytest.raises(UserError, match="cannot be read to its end"), open_task_set(tmp_path / "set", "set"):
        pass


def test_other_files_are_not_task_sets(tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"question": "1+1?"}\n' * 40)
    with zipfile.ZipFile(tmp_path / "rows.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    assert not any(is_task_set(path) for path in [tmp_path, *tmp_path.iterdir()])
