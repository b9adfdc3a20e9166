"""Lossless formats export any text unchanged, and reimporting yields the same items and verdicts."""

import itertools
import json
import shutil
from pathlib import Path

import pytest
from django.core.management import CommandError
from hypothesis import example, given, settings
from hypothesis import strategies as st

from annotator.models import Batch, Content
from annotator.taxonomy import Labels
from annotator.team.actions import set_gold
from review.fixes.drafts import edit_fix, propose_fix, start_fix
from review.fixes.edits import Edit
from review.fixes.reviews import accept_fix, drop_item
from tests.factories import COMPUTING_ERROR, CONTRADICTION, CORRECT, build_verdict_fields, make_batch

EDGE_CASE_TEXTS = [
    *(
        "007",
        "1.50",
        "NA",
        "null",
        "123456789012345678901",
        "=1+1",
        "'",
        '"',
        ",",
        "\\",
        "[1]",
        "{}",
        "<r>a</r>",
        "&lt;",
    ),
    *("\0", "\x1b", "\r", "\r\n", "\n", "\t", " ", "\x85", "\u2028", "\ufeff", "\ufdd0", "\ufdd00", "\uffff", "𝑥"),
    *("_x0041_", "_x005F_", "_x0041_x0042_", "_x0041\0"),
]
text_strategy = (
    st.lists(st.sampled_from(EDGE_CASE_TEXTS) | st.text(max_size=8), max_size=5).map("".join).filter(str.strip)
)
verdict_strategy = st.sampled_from(
    [Labels(None), CORRECT, CONTRADICTION, Labels("correct", "expression_error", 1, False)]
)
rows_strategy = st.lists(
    st.tuples(text_strategy, text_strategy, st.none() | text_strategy, verdict_strategy), min_size=1, max_size=8
)
batch_numbers = itertools.count()

PRESERVED_FIELDS = (
    *("question", "answer", "reference_answer", "source_id", "fixed_steps", "source"),
    *("item__question_label", "item__answer_label", "item__wrong_step", "item__obvious", "item__status"),
)


def list_item_values(name):
    return list(Content.objects.filter(item__batch__name=name).order_by("item__row").values_list(*PRESERVED_FIELDS))


@pytest.mark.parametrize(("format", "relative_path"), [("jsonl", ""), ("hf", "data/all.parquet"), ("xlsx", "")])
@settings(max_examples=20)
@given(rows=rows_strategy)
@example(rows=[(f"a{text}b", f"{text}c{text}", text.strip() or None, CORRECT) for text in EDGE_CASE_TEXTS])
def test_text_and_verdicts_round_trip(run_command, run_export, tmp_path, format, relative_path, rows):
    first, second = f"first-{next(batch_numbers)}", f"second-{next(batch_numbers)}"
    lines = (
        {"id": f"00{number}", "question": question, "answer": answer, "reference_answer": reference}
        | dict(zip(("question_label", "answer_label", "wrong_step", "obvious"), labels, strict=True))
        for number, (question, answer, reference, labels) in enumerate(rows)
    )
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, lines)))
    run_command("import", tmp_path / "in.jsonl", "--batch", first, "--labels", "final")
    assert [item[:3] for item in list_item_values(first)] == [row[:3] for row in rows]

    path, _ = run_export(format, batch=first)
    run_command("import", path / relative_path, "--batch", second, "--labels", "final")
    assert list_item_values(second) == list_item_values(first)


def test_verdicts_from_votes_and_decisions_round_trip(reviewed_batch, run_command, run_export):
    run_command("import", run_export("jsonl")[0], "--batch", "again", "--labels", "final")
    before, after = (
        [(item.content.question, item.content.steps, item.labels) for item in batch.originals.order_by("row")]
        for batch in (reviewed_batch, Batch.objects.get(name="again"))
    )
    assert after == before


def test_fixed_version_can_be_gold_and_reimport_restores_it(reviewer, admin, run_command, tmp_path):
    rows = [
        {"question": f"Q{n}", "answer": "A", **build_verdict_fields(labels)}
        for n, labels in enumerate([COMPUTING_ERROR, CORRECT])
    ]
    faulty, sound = make_batch(rows).items.order_by("row")
    draft = edit_fix(start_fix(faulty, reviewer), reviewer, Edit(answer="B"))
    set_gold(accept_fix(propose_fix(draft, reviewer), admin).result, True, by=reviewer)
    drop_item(sound, reviewer, "It is in a test set.")
    run_command("export", "--batch", "sums", "--format", "jsonl", "--out", output_path := tmp_path / "out.jsonl")
    assert [json.loads(line)["gold"] for line in output_path.read_text().splitlines()] == [True, False]
    for name, options in (
        ("fresh", ["--labels", "ignore"]),
        ("remapped", ["--labels", "final", "--map", "answer=source.answer"]),
    ):
        assert "votes, fixes or a drop: 2" in run_command("import", output_path, "--batch", name, *options)["notes"][0]
        assert list(Batch.objects.get(name=name).items.values_list("status", flat=True)) == ["open", "open"]
    with pytest.raises(CommandError, match="--replace"):
        run_command("import", output_path, "--batch", "fresh")
    run_command("import", output_path, "--batch", "again")
    items = Batch.objects.get(name="again").items.order_by("row", "version")
    assert list(items.values_list("fate", "gold")) == [("fixed", False), ("", True), ("dropped", False)]


@pytest.mark.parametrize("format", ["jsonl", "csv", "xlsx", "hf", "zipped hf"])
def test_reimport_restores_votes_decisions_fixes_and_drops(reviewed_batch, run_command, run_export, tmp_path, format):
    def read_export(batch):
        lines = run_export("jsonl", batch=batch, out=tmp_path / f"{batch}.jsonl")[0].read_text().splitlines()
        return [json.loads(line) | {"batch": None} for line in lines]

    path = run_export(format.removeprefix("zipped "))[0]
    if format == "zipped hf":
        path = shutil.make_archive(tmp_path / "dataset", "zip", path)
    report = run_command("import", path, "--batch", "again")
    assert read_export("again") == read_export("sums")
    report = run_command("import", path, "--batch", "again", "--labels", "final", "--replace", str(report["id"]))
    assert read_export("again") == read_export("sums")
    run_command("undo_import", str(report["id"]))
    assert not Batch.objects.get(name="again").item_set.exists()


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_spreadsheets_keep_long_and_guarded_texts(db, run_command, run_export, format):
    texts = [("=1+1", "long 𝑥 " * 9000), ("'=2", "-x + 1"), ("'tis", "@a")]
    make_batch([{"question": question, "answer": answer} for question, answer in texts])
    run_command("import", run_export(format)[0], "--batch", "again")
    assert [values[:2] for values in list_item_values("again")] == texts


def test_export_of_release_0_1_keeps_its_outcomes_on_another_site(db, run_command, run_export):
    old_path = Path(__file__).parents[2] / "deployment/stored_sites/0.1.jsonl"
    run_command("import", old_path, "--batch", "sums", "--labels", "final")
    columns = ("outcome", "status", "question_label", "answer_label", "gold", "drop_reason", "fixed_answer", "votes")
    old_rows, new_rows = (
        [[json.loads(line)[column] for column in columns] for line in path.read_text().splitlines()]
        for path in (old_path, run_export("jsonl")[0])
    )
    assert new_rows == old_rows


@pytest.mark.parametrize("format", ["jsonl", "csv", "hf"])
def test_export_without_answers_keeps_its_drops(reviewer, run_command, run_export, format):
    batch = make_batch([{"question": "Q", **build_verdict_fields(Labels("correct"))}])
    drop_item(batch.items.get(), reviewer, "It is in a test set.")
    run_command("import", run_export(format)[0], "--batch", "again")
    assert list(Batch.objects.get(name="again").items.values_list("fate", "content__answer")) == [("dropped", None)]


def test_edited_export_row_does_not_keep_its_verdict_by_default(db, run_command, run_export, tmp_path):
    rows = [{"question": f"Q{n}", "answer": "A", "steps": ["S1", "S2"], "hint": 7, "label": "correct"} for n in (0, 1)]
    (input_path := tmp_path / "in.json").write_text(json.dumps(rows))
    mapping = ["--map", "question=question+hint", "--map", "answer=steps"]
    run_command("import", input_path, "--batch", "sums", "--labels", "final", *mapping)
    path = run_export("jsonl")[0]
    path.write_text(path.read_text().replace("Q1", "Edited", 1))
    report = run_command("import", path, "--batch", "again")
    assert (report["verdicts"], [row["line"] for row in report["rejections"]]) == (1, [2])
    assert run_command("import", path, "--batch", "forced", "--labels", "final")["verdicts"] == 2
