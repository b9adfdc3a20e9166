"""An import's record, and undoing or correcting an import."""

import base64
import json

import pyarrow
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError
from pyarrow import parquet

from annotator.importing import chunks
from annotator.importing.actions import create_draft_import, start_import
from annotator.importing.records import get_row_origin
from annotator.models import Batch, Content, Import, Vote
from mathvet.errors import ConflictError
from review.decisions.actions import decide_item
from tests.factories import CORRECT, make_batch, make_vote, run_jobs

ROWS = [{"question": f"Q{n}", "answer": f"A{n}", "work": f"W{n}", "label": "correct"} for n in range(3)]


@pytest.fixture
def import_rows(run_command, write_jsonl):
    return lambda rows, *options: run_command("import", write_jsonl(*rows), "--batch", "sums", *map(str, options))


def list_answers():
    return list(Content.objects.order_by("item__row").values_list("answer", flat=True))


def test_every_row_of_the_file_has_its_index_and_outcome(import_rows, make_api_client, admin, monkeypatch):
    monkeypatch.setattr(chunks, "MAX_CHUNK_ROWS", 2)
    import_rows(ROWS[:1])
    import_id = import_rows([ROWS[1], "{cut", ROWS[0], ROWS[1], ROWS[2]])["id"]
    api = make_api_client(admin)
    records = map(json.loads, api.get(f"/api/v1/imports/{import_id}/rows/").getvalue().splitlines())
    assert [(record["index"], record["outcome"], record["row"]) for record in records] == [
        *((0, "imported", 1), (1, "rejected", None), (2, "duplicate", 0), (3, "duplicate", 1), (4, "imported", 2))
    ]
    batch = Batch.objects.get()
    assert [get_row_origin(batch, row).index for row in range(3)] == [0, 0, 4]
    origin = api.get(f"/api/v1/items/{batch.items.get(row=2).pk}/origin/").json()
    assert origin == {"import_id": import_id, "file": "rows.jsonl", "index": 4}


def test_parquet_schema_and_mapping_are_recorded(run_command, tmp_path):
    table = pyarrow.table({"problem": ["Q"], "meta": [{"level": 1}], "weight": pyarrow.array([0.5], "float32")})
    parquet.write_table(table, tmp_path / "rows.parquet")
    run_command("import", tmp_path / "rows.parquet", "--batch", "sums")
    [file] = run_command("imports", "--batch", "sums")["imports"][0]["files"]
    assert pyarrow.ipc.read_schema(pyarrow.py_buffer(base64.b64decode(file["schema"]["arrow_schema"]))) == table.schema
    assert (file["schema"]["columns"], file["mappings"][0]["question"]) == (table.column_names, "problem")


@pytest.mark.parametrize("options", [("--map", "answer=work"), ("--labels", "final")])
def test_other_mapping_or_labels_are_refused_until_they_replace_the_import(import_rows, options):
    import_id = import_rows(ROWS)["id"]
    with pytest.raises(CommandError, match=f"--replace {import_id}"):
        import_rows(ROWS, *options)
    with pytest.raises(CommandError, match="no column called typo"):
        import_rows(ROWS, "--map", "answer=typo", "--replace", import_id)
    assert list_answers() == ["A0", "A1", "A2"]
    assert import_rows(ROWS, *options, "--replace", import_id)["imported"] == 3
    item = Batch.objects.get().items.get(row=0)
    assert (item.content.answer, item.status) == (("W0", "open") if "--map" in options else ("A0", "settled"))


def test_imports_are_undone_once_and_from_the_last(import_rows, make_api_client, admin):
    first_id, second_id = import_rows(ROWS[:1])["id"], import_rows(ROWS)["id"]
    api = make_api_client(admin)
    assert f"Undo import {second_id}" in api.post(f"/api/v1/imports/{first_id}/undo/").content.decode()
    assert api.post(f"/api/v1/imports/{second_id}/undo/").status_code == 202
    run_jobs()
    assert (list_answers(), Batch.objects.get().size) == (["A0"], 1)
    assert import_rows(ROWS)["imported"] == 2
    assert api.post(f"/api/v1/imports/{second_id}/undo/").status_code == 409


def test_vote_cast_after_undo_was_queued_keeps_the_items(import_rows, make_api_client, admin, annotators):
    import_id = import_rows(ROWS)["id"]
    make_api_client(admin).post(f"/api/v1/imports/{import_id}/undo/")
    make_vote(Batch.objects.get().items.get(row=1), annotators[0], CORRECT)
    run_jobs()
    run = Import.objects.get()
    assert "Votes cast here: 1" in run.job.error
    assert (len(list_answers()), run.undone_at, run.turn) == (3, None, None)


def test_votes_that_led_to_a_decision_cannot_be_undone(run_command, write_jsonl, reviewer):
    batch = make_batch(1, raters=2)
    path = write_jsonl("item,rater,label", "0,a,correct", "0,b,unrealistic", name="votes.csv")
    import_id = run_command("import_votes", path, "--batch", "sums")["id"]
    decide_item(batch.items.get(), reviewer, CORRECT, "")
    with pytest.raises(CommandError, match="reviewed: 1"):
        run_command("undo_import", str(import_id))
    assert Vote.objects.count() == 2


def test_new_batch_draft_does_not_merge_into_a_later_batch(import_rows, admin):
    upload = SimpleUploadedFile("draft.jsonl", b'{"question": "Other"}\n')
    draft = create_draft_import("sums", by=admin, upload=upload, needs_new_batch=True)
    import_rows(ROWS)
    with pytest.raises(ConflictError, match="Choose another name"):
        start_import(draft, by=admin)
    start_import(draft, by=admin, batch_name="other")
    run_jobs()
    assert dict(Batch.objects.values_list("name", "size")) == {"sums": 3, "other": 1}


def test_command_previews_without_storing(import_rows):
    assert [item["answer"] for item in import_rows(ROWS, "--preview")["items"]] == ["A0", "A1", "A2"]
    assert not Batch.objects.exists()


@pytest.mark.parametrize("row_count", [1, 5])
def test_correction_takes_the_rows_of_the_replaced_import_once(import_rows, row_count):
    import_rows(ROWS[:1])
    import_id = import_rows(ROWS[1:])["id"]
    new_rows = [{"question": f"New {n}", "answer": f"B{n}"} for n in range(row_count)]
    assert import_rows([ROWS[0], *new_rows], "--replace", import_id)["duplicates"] == 1
    assert list_answers() == ["A0", *(row["answer"] for row in new_rows)]
    assert get_row_origin(Batch.objects.get(), row_count).index == row_count
    with pytest.raises(CommandError, match="already undone or corrected"):
        import_rows(ROWS, "--replace", import_id)
    report = import_rows([*new_rows, ROWS[1]])
    assert (report["imported"], report["duplicates"]) == (1, row_count)
