import errno
import os
import resource
import subprocess

import pytest
from django.core.management import CommandError

from mathvet.atomic_write import list_files
from tests.factories import CORRECT, make_batch, make_votes
from tests.live_server import MANAGE_COMMAND, get_database_url


def read_directory(directory):
    return {name: (directory / name).read_bytes() for name in list_files(directory)}


def test_empty_directory_and_previous_export_are_replaced(run_export, tmp_path, annotators):
    make_votes(make_batch(1, "voted").items.get(), annotators, CORRECT)
    make_batch(1)
    (tmp_path / "out.hf").mkdir()
    assert "data/votes.parquet" in list_files(run_export("hf", batch="voted")[0])
    assert list_files(run_export("hf")[0]) == [".mathvet-export.json", "README.md", "data/all.parquet"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "out.hf"]


@pytest.mark.parametrize(
    ("name", "inside_export"), [("README.md", False), ("data/mine.csv", True), (".git/HEAD", True)]
)
def test_directory_with_unrelated_files_is_not_modified(run_export, tmp_path, name, inside_export):
    make_batch(1)
    output_path = run_export("hf")[0] if inside_export else tmp_path / "out.hf"
    (output_path / name).parent.mkdir(exist_ok=True)
    (output_path / name).write_text("mine")
    before = read_directory(output_path)
    with pytest.raises(CommandError, match="not part of an earlier export"):
        run_export("hf")
    assert read_directory(output_path) == before


def test_invalid_output_path_is_rejected(run_export, tmp_path, settings, monkeypatch):
    make_batch(1)
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").write_text("mine")
    os.mkfifo(tmp_path / "pipe")
    monkeypatch.chdir(tmp_path / "folder")
    for format, output_path, reason in [
        ("jsonl", tmp_path / "folder", "is not a file"),
        ("jsonl", tmp_path / "pipe", "is not a file"),
        ("hf", tmp_path / "file", "is not one"),
        ("hf", ".", "inside it"),
        ("jsonl", settings.MATHVET_HOME / "secret_key", "site's own files"),
    ]:
        with pytest.raises(CommandError, match=reason):
            run_export(format, out=output_path)
    assert (tmp_path / "file").read_text() == "mine"


@pytest.mark.parametrize("format", ["jsonl", "hf"])
def test_full_disk_is_reported_and_previous_export_is_kept(run_export, tmp_path, monkeypatch, format):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    make_batch(1)
    make_batch(2, "more")
    run_export(format)
    before = read_directory(tmp_path)
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(CommandError, match="disk is full"):
        run_export(format, batch="more")
    assert read_directory(tmp_path) == before


@pytest.mark.parametrize("format", ["hf", "xlsx"])
def test_failed_write_leaves_no_partial_output(transactional_db, tmp_path, format):
    make_batch([{"question": os.urandom(5000).hex()} for _ in range(50)])
    (tmp_path / "small").mkdir()
    result = subprocess.run(
        [*MANAGE_COMMAND, "export", "--batch", "sums", "--format", format, "--out", tmp_path / "small" / "out"],
        env=os.environ | {"DATABASE_URL": get_database_url()},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "File too large" in result.stderr
    assert "Traceback" not in result.stderr
    assert list((tmp_path / "small").iterdir()) == []


@pytest.mark.parametrize("format", ["jsonl", "csv", "xlsx"])
def test_only_unchanged_export_or_empty_file_is_replaced(run_export, tmp_path, format):
    make_batch(1)
    (output_path := tmp_path / f"out.{format}").touch()
    run_export(format)
    run_export(format)
    (data_path := tmp_path / "data.jsonl").write_text('{"question": "mine"}\n')
    output_path.write_bytes(output_path.read_bytes() + b"my edit")
    before = read_directory(tmp_path)
    for path in (output_path, data_path):
        with pytest.raises(CommandError, match="not an unchanged export"):
            run_export(format, out=path)
    assert read_directory(tmp_path) == before


def test_rejected_option_replaces_only_earlier_rejected_rows(run_command, tmp_path):
    input_path, other_path, rejected_path = (tmp_path / f"{name}.jsonl" for name in ("input", "other", "rejected"))
    for path in (input_path, other_path):
        path.write_text('{"question": "Q"}\n{"question": ""}\n')
    for _ in range(2):
        assert run_command("import", input_path, "--batch", "sums", "--rejected", rejected_path)["rejected"] == 1
    before = read_directory(tmp_path)
    for command in ("import", "import_votes"):
        for source, output in ((input_path, input_path), (input_path, other_path), (rejected_path, rejected_path)):
            with pytest.raises(CommandError, match="--rejected would replace"):
                run_command(command, source, "--batch", "sums", "--rejected", output)
    assert read_directory(tmp_path) == before
