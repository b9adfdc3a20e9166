import csv
import json

import openpyxl
import pyarrow.parquet
import pytest
from django.core.management import CommandError
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotator.importing.readers.formula_guard import add_guard, remove_guard
from annotator.labelling.flagging import NewFlag, replace_flags
from annotator.models import Batch, Content
from review.exports.actions import build_export_request
from review.exports.formats import workbook
from review.exports.reader import ExportReader
from review.exports.tables import ITEM_COLUMNS
from review.fixes.reviews import drop_item
from sandbox.bundles import unpack_bundle
from sandbox.evidence.models import EVIDENCE, ItemEvidence
from sandbox.verifiers.tasks.actions import set_current_bundle, store_bundle
from tests.factories import COMPUTING_ERROR, CORRECT, add_items, make_batch, make_votes
from tests.sandbox.task_factories import make_v1_task, make_v2_task, write_parquet


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def test_jsonl_contains_every_item_with_accepted_version(reviewed_batch, run_export, annotators):
    checked_item = reviewed_batch.items.get(row=1)
    ItemEvidence.objects.create(item=checked_item, batch=reviewed_batch, version=EVIDENCE.version)
    replace_flags(EVIDENCE, {checked_item.pk: [NewFlag("code_fails")]})
    path, _ = run_export("jsonl")
    rows = read_jsonl(path)

    assert list(rows[0]) == list(ITEM_COLUMNS)
    assert [(row["row"], row["status"], row["answer_label"], row["outcome"], row["fixed_status"]) for row in rows] == [
        (0, "settled", "correct", "clean", None),
        (1, "settled", "logic_error", "faulty", None),
        (2, "settled", "computing_error", "clean", "settled"),
        (3, "settled", None, "pending", "open"),
        (4, "settled", None, "dropped", None),
        (5, "settled", "computing_error", "faulty", None),
        (6, "review", None, "pending", None),
        (7, "open", None, "pending", None),
        (8, "open", None, "pending", None),
    ]
    assert (rows[2]["answer"], rows[2]["fixed_answer"]) == ("Add one to $2$.\n\nThat is $3$.", "It is $3$.")
    [fix] = rows[2]["fixes"]
    assert [fix[name] for name in ("version", "fix_note", "answer", "answer_label", "basis")] == [
        1,
        "Added again.",
        "It is $3$.",
        "correct",
        reviewed_batch.items.get(row=2, version=1).basis,
    ]
    assert (rows[3]["fixes"][0]["votes"], rows[5]["fixes"]) == (rows[3]["fixed_votes"], [])
    assert (len(rows[3]["votes"]), len(rows[3]["fixed_votes"])) == (3, 1)
    assert [row["evidence"] for row in rows[:2]] == [None, ["code_fails"]]
    [vote] = rows[7]["votes"]
    assert vote.items() >= {"annotator": annotators[0].pseudonym, "answer": "correct", "kind": "first"}.items()
    assert (vote["note"], vote["simulated"]) == ("Looks fine.", False)
    assert "annotator-" not in path.read_text()


def test_source_number_literals_are_preserved(run_export):
    make_batch(1)
    Content.objects.update(source='{"a":1.50,"b":123456789012345678901,"c":"007","d":1e400}')
    assert '"source":{"a":1.50,"b":123456789012345678901,"c":"007","d":1e400}}' in run_export("jsonl")[0].read_text()


def test_uncommitted_import_rows_are_not_exported(run_export):
    add_items(make_batch(2), 3)
    Batch.objects.update(size=2)
    assert len(read_jsonl(run_export("jsonl")[0])) == 2


def test_query_count_is_independent_of_row_and_vote_count(run_export, annotators):
    make_batch(1, "one")
    for item in make_batch(40, "forty").items[:5]:
        make_votes(item, annotators, CORRECT)
    counts = []
    for name in ("one", "forty"):
        with CaptureQueriesContext(connection) as queries:
            run_export("hf", batch=name)
        counts.append(len(queries))
    assert counts[0] == counts[1]


FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1"]
TEXTS = ["-5", "-0.50", "007", "鸡兔同笼", 'a,"b"\r\nc', "{=1}", "https://example.org", "<r>a</r>"]


def test_csv_has_utf_8_bom_and_escapes_formulas(run_export):
    make_batch([{"question": text} for text in FORMULAS + TEXTS])
    path, notes = run_export("csv")
    assert path.read_bytes().startswith(b"\xef\xbb\xbfrow,")
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["question"] for row in rows] == [f"'{text}" for text in FORMULAS] + TEXTS
    assert (rows[0]["votes"], rows[0]["answer"]) == ("[]", "")
    assert f"formula: {len(FORMULAS)}." in notes[0]


@pytest.mark.parametrize("prefix", ["", "'", "''"])
def test_formula_guard_is_reversible(prefix):
    texts = [prefix + text for text in FORMULAS + TEXTS]
    assert [remove_guard(add_guard(text)) for text in texts] == texts


def test_xlsx_stores_text_as_strings_and_votes_in_separate_sheet(run_export, annotators):
    # openpyxl does not decode Excel's escapes.
    texts = FORMULAS + [text for text in TEXTS if "\r" not in text]
    make_votes(make_batch([{"question": text, "answer": "1"} for text in texts]).items.get(row=0), annotators, CORRECT)
    path, notes = run_export("xlsx")
    book = openpyxl.load_workbook(path)
    assert [(cell.value, cell.data_type) for cell in book["items"]["D"][1:]] == [(text, "s") for text in texts]
    assert [cell.value for cell in book["votes"]["E"]] == ["annotator", *(user.pseudonym for user in annotators)]
    assert (book.sheetnames, notes) == (["items", "votes"], [])


@pytest.mark.parametrize(
    ("text", "fits"),
    [("x" * 32_767, True), ("xy" * 25_000, False), ("𝑥" * 16_384, False)],
    ids=["full", "long", "wide"],
)
def test_xlsx_splits_long_text_across_cells(run_export, text, fits):
    make_batch([{"question": text}])
    Content.objects.update(source="{}")
    path, notes = run_export("xlsx")
    book = openpyxl.load_workbook(path)
    first, marker, _ = book["items"]["D2"].value.partition(" [goes on")
    continuation_rows = [] if fits else list(book["long texts"].values)[1:]
    assert first + "".join(part[3] for part in continuation_rows) == text
    assert all(part[:2] == ("items", "D2") and part[4:] == (0, "sums", "question") for part in continuation_rows)
    assert bool(marker) == bool(notes) != fits


def test_xlsx_adds_sheets_beyond_row_limit(run_export, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_ROWS", 3)
    make_batch(5)
    path, notes = run_export("xlsx")
    book = openpyxl.load_workbook(path)
    columns = [[cell.value for cell in book[name]["A"]] for name in ("items", "items 2", "items 3")]
    assert columns == [["row", 0, 1], ["row", 2, 3], ["row", 4]]
    assert "further sheets: 2" in notes[0]


def read_benchmark_file(directory, task, name="sums"):
    return json.loads((directory / f"check_{task}" / "data" / f"{name}.json").read_bytes())


def test_mathdebugger_export_uses_upstream_label_names(reviewed_batch, run_export):
    directory, notes = run_export("mathdebugger")
    assert len(read_benchmark_file(directory, "correct_question")) == 6
    assert read_benchmark_file(directory, "type_question")[0] == {
        "output": "What is $3 + 1$?",
        "type": "contradictions",
    }
    assert [(row["extent"], row["type"]) for row in read_benchmark_file(directory, "correct_answer")] == [
        ("no error", None),
        ("obvious error", "mathematical method"),
        *[("not obvious error", "computing problem")] * 2,
    ]
    assert [row["type"] for row in read_benchmark_file(directory, "type_answer")] == [
        "logic error",
        *["computing error"] * 2,
    ]
    assert "no verdict: 3." in notes[0]
    assert "obvious: 2." in notes[1]


@pytest.mark.parametrize(
    ("imported", "tasks"),
    [
        ("answers_simple", {"correct_answer": "answers_simple", "type_answer": "answer_types_simple"}),
        ("questions_simple", {"correct_question": "questions_simple"}),
    ],
)
def test_mathdebugger_files_round_trip(reference_directory, run_command, run_export, imported, tasks):
    data_directory = reference_directory / "data" / "mathdebugger"
    run_command("import", data_directory / f"{imported}.json", "--batch", "sums", "--labels", "final")
    directory, _ = run_export("mathdebugger")
    for task, name in tasks.items():
        distinct = {json.dumps(row): row for row in json.loads((data_directory / f"{name}.json").read_bytes())}
        assert read_benchmark_file(directory, task) == list(distinct.values())


def test_harbor_preserves_unchanged_exports_fixed_and_omits_dropped_tasks(run_command, run_export, tmp_path, reviewer):
    write_parquet(
        tmp_path / "in.parquet", {"kept": make_v1_task("1"), "fixed": make_v1_task("2"), "dropped": make_v1_task("3")}
    )
    run_command("import", tmp_path / "in.parquet", "--batch", "sums")
    items = list(Batch.objects.get().items.order_by("row"))
    set_current_bundle(items[1].task, store_bundle(make_v2_task("2")))
    drop_item(items[2], reviewer, "A duplicate.")

    path, notes = run_export("harbor")
    kept, fixed = pyarrow.parquet.read_table(path).to_pylist()
    assert kept == pyarrow.parquet.read_table(tmp_path / "in.parquet").to_pylist()[0]
    assert (fixed["path"], unpack_bundle(fixed["task_binary"])) == ("fixed", make_v2_task("2"))
    assert notes == ["Tasks left out because they were dropped: 1."]

    run_command("import", tmp_path / "in.parquet", "--batch", "again")
    assert "Paths that several tasks have" in run_export("harbor", "--batch", "again")[1][-1]


@pytest.mark.parametrize(
    ("format", "batch", "reason"),
    [("harbor", "sums", "no tasks"), ("jsonl", "empty", "no items"), ("jsonl", "other", "no batch named")],
)
def test_empty_export_is_rejected(run_export, tmp_path, format, batch, reason):
    make_batch(1)
    make_batch(0, "empty")
    with pytest.raises(CommandError, match=reason):
        run_export(format, batch=batch)
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


def test_mathdebugger_never_calls_dropped_item_correct(run_export, annotators, reviewer):
    for item, labels in zip(make_batch(2).items.order_by("row"), (CORRECT, COMPUTING_ERROR), strict=True):
        make_votes(item, annotators, labels)
        drop_item(item, reviewer, "A duplicate.")
    directory, notes = run_export("mathdebugger")
    assert read_benchmark_file(directory, "correct_question") == []
    assert [row["type"] for row in read_benchmark_file(directory, "correct_answer")] == ["computing problem"]
    assert "dropped: 1." in notes[0]


def test_clean_holds_no_original_text_of_fixed_item(reviewed_batch, run_export):
    unchanged, fixed = pyarrow.parquet.read_table(run_export("hf")[0] / "data" / "clean.parquet").to_pylist()
    assert json.loads(unchanged["source"])["answer"] == unchanged["answer"]
    assert (fixed["answer"], fixed["source"]) == ("It is $3$.", None)


def test_large_rows_are_read_in_small_chunks_and_exported_whole(run_export):
    questions = ["short", "x" * 2_000_000, "y" * 2_000_000, "z" * 3_000_000, "short too"]
    batch = make_batch([{"question": question} for question in questions])
    reader = ExportReader(build_export_request([batch], "hf"), lambda _done, _total: None)
    assert [[row.row for row in rows] for rows in reader.iter_chunks()] == [[0, 1], [2], [3], [4]]
    table = pyarrow.parquet.read_table(run_export("hf")[0] / "data" / "all.parquet")
    assert table["question"].to_pylist() == questions


def test_parquet_keeps_long_null_and_nested_texts(run_export):
    long_text = "é" * 1_000_000
    rows = [{"question": "Q", "answer": answer} for answer in (None, "é" * 20_000, "")]
    for name, batch_rows in {
        "flat": rows,
        "nested": [{"question": "Q", "answer": "A", "fixed_steps": [long_text]}],
    }.items():
        make_batch(batch_rows, name)
        records = pyarrow.parquet.read_table(run_export("hf", batch=name)[0] / "data" / "all.parquet").to_pylist()
        assert [(record["answer"], record["steps"]) for record in records] == [
            (row["answer"], row.get("fixed_steps")) for row in batch_rows
        ]
