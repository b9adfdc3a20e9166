import itertools
import json

import pytest
from django.core.management import CommandError
from hypothesis import given, settings
from hypothesis import strategies as st

from annotator.importing import chunks
from annotator.importing.readers import Rejection
from annotator.importing.sources import NewItem
from annotator.labelling.serving import serve_next_item
from annotator.models import Batch, Content, Import, Item
from annotator.taxonomy import Labels
from mathvet.models import Event


def make_rows(count, start=0):
    return [{"question": f"What is {n} + 1?", "answer": f"It is {n + 1}."} for n in range(start, start + count)]


def list_items(name="sums"):
    return list(Batch.objects.get(name=name).items.select_related("content").order_by("row"))


def get_counts(report):
    return report["imported"], report["duplicates"], report["rejected"]


def test_import_creates_batch_ready_for_labelling(run_command, write_jsonl, annotators):
    row = '{"id": 12345678901234567890, "problem": "Q", "solution": "A", "answer": 1.50, "meta": {"level": 2}}'
    report = run_command("import", write_jsonl(row), "--batch", "sums", "--raters", 2)
    [item] = list_items()
    content = item.content
    assert get_counts(report) == (1, 0, 0)
    assert (content.question, content.answer, content.reference_answer) == ("Q", "A", "1.50")
    assert (content.source_id, content.source) == ("12345678901234567890", row.replace(" ", ""))
    assert (item.row, item.has_answer, item.votes_wanted, item.traits) == (0, True, 2, {"meta.level": "2"})
    assert serve_next_item("sums", annotators[0]).content.pk == item.pk
    assert Event.objects.get(topic="import").details["imported"] == 1


batch_names = (f"text-{number}" for number in itertools.count())
text_strategy = st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from("\0\ufdd00\\\t\r\n%?"))


@settings(max_examples=15)
@given(st.lists(text_strategy, min_size=1, max_size=20, unique=True))
def test_arbitrary_text_is_stored_verbatim(run_command, write_jsonl, texts):
    rows = [{"question": f"{text}?", "steps": [text, "."], "reference_answer": f"={text}", "x": text} for text in texts]
    run_command("import", write_jsonl(*rows), "--batch", name := next(batch_names))
    for content, row in zip((item.content for item in list_items(name)), rows, strict=True):
        assert (content.question, content.steps) == (row["question"], row["steps"])
        assert (content.reference_answer, json.loads(content.source)) == (row["reference_answer"], row)


def test_invalid_rows_are_reported_and_written_to_rejected_file(run_command, write_jsonl, tmp_path):
    rows = [*make_rows(1), '{"question": "cut', {"answer": "\0"}, '{"question": "\\ud800"}', *make_rows(1, 1)]
    report = run_command("import", write_jsonl(*rows), "--batch", "sums", "--rejected", tmp_path / "rejected")
    assert get_counts(report) == (2, 0, 3)
    assert [row["line"] for row in report["rejections"]] == [2, 3, 4]
    assert "surrogate" in report["rejections"][2]["reason"]
    rejected_rows = [json.loads(line)["row"] for line in (tmp_path / "rejected").read_text().splitlines()]
    assert rejected_rows == [rows[1], '{"answer":"\\u0000"}', rows[3]]


def test_second_import_appends_rows_and_counts_duplicates(run_command, write_jsonl, monkeypatch):
    monkeypatch.setattr(chunks, "MAX_CHUNK_ROWS", 2)
    assert get_counts(run_command("import", write_jsonl(*make_rows(3), *make_rows(1)), "--batch", "sums")) == (3, 1, 0)
    reordered, extended_row = dict(reversed(make_rows(1)[0].items())), make_rows(1)[0] | {"level": 1}
    assert get_counts(
        run_command("import", write_jsonl(reordered, extended_row, *make_rows(2, 2)), "--batch", "sums")
    ) == (2, 2, 0)
    assert [item.content.question[8] for item in list_items()] == list("01203")
    assert [item.row for item in list_items()] == list(range(5))
    assert get_counts(run_command("import", write_jsonl(*make_rows(3)), "--batch", "other")) == (3, 0, 0)


def test_query_count_is_independent_of_row_count(run_command, write_jsonl, django_assert_max_num_queries):
    with django_assert_max_num_queries(80):
        assert get_counts(run_command("import", write_jsonl(*make_rows(900)), "--batch", "sums")) == (900, 0, 0)


LABELLED_ROWS = [
    {"question": "Q", "answer": "One.\n\nTwo.", "answer_label": "logic_error", "wrong_step": 2, "obvious": True},
    {"question": "Q", "answer": "A", "question_label": "unrealistic"},
    {"question": "Q", "answer": "A", "answer_label": "wrong"},
    {"question": "Q", "answer": "A"},
    {"question": "Q", "answer": "A", "answer_label": "logic_error", "wrong_step": 2},
    {"question": "Q", "answer": "A", "answer_label": "typo"},
]


@pytest.mark.parametrize("label_mode", ["final", "gold"])
def test_imported_labels_become_verdicts_without_inferring_error_type(run_command, write_jsonl, label_mode):
    report = run_command("import", write_jsonl(*LABELLED_ROWS), "--batch", "sums", "--labels", label_mode)
    assert [(item.labels, item.status, item.basis, item.gold, item.votes_wanted) for item in list_items()] == [
        (Labels("correct", "logic_error", 2, True), "settled", "import", label_mode == "gold", 0),
        (Labels("unrealistic"), "settled", "import", label_mode == "gold", 0),
        (Labels(None), "open", "", False, 3),
        (Labels(None), "open", "", False, 3),
    ]
    assert list_items()[0].content.fixed_steps == ["One.", "Two."]
    assert [row["line"] for row in report["rejections"]] == [5, 6]
    assert "name no error type, or do not judge the answer: 1." in report["notes"][0]


def test_labels_are_not_imported_by_default(run_command, write_jsonl):
    assert get_counts(run_command("import", write_jsonl(*LABELLED_ROWS), "--batch", "sums")) == (6, 0, 0)
    assert [(item.labels, item.status, item.traits) for item in list_items()] == [(Labels(None), "open", {})] * 6


def test_mathdebugger_answers_get_published_labels(run_command, reference_directory):
    run_command(
        "import", reference_directory / "data/mathdebugger/answers_simple.json", "--batch", "sums", "--labels", "final"
    )
    labels = [item.labels for item in list_items()]
    label_counts = {
        code: sum(item_labels.answer == code for item_labels in labels)
        for code in {item_labels.answer for item_labels in labels}
    }
    assert label_counts == {"correct": 637, "logic_error": 87, "computing_error": 61, "expression_error": 15}
    assert sum(item_labels.obvious is True for item_labels in labels) == 23


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        ([], [], "no rows"),
        (["not JSON"], [], "Line 1"),
        ([{"question": ""}], [], "No row could be imported. Line 1"),
        ([{"text": "Q"}], [], "--map question=text"),
        (make_rows(1), ["--map", "title=question"], "FIELD=COLUMN"),
        (make_rows(1), ["--labels", "final"], "no labels"),
        (make_rows(1), ["--raters", 0], "from 1 to 25"),
        (make_rows(1), ["--encoding", "runes"], "no encoding"),
        (make_rows(1), ["--batch", "a/b"], "slash"),
    ],
)
def test_rejected_import_reports_reason_and_persists_nothing(run_command, write_jsonl, rows, arguments, message):
    with pytest.raises(CommandError, match=message):
        run_command("import", write_jsonl(*rows), "--batch", "sums", *arguments)
    assert not Batch.objects.exists()
    assert not Import.objects.exists()


def test_import_cannot_change_raters_of_existing_batch(run_command, write_jsonl):
    run_command("import", write_jsonl(*make_rows(1)), "--batch", "sums")
    with pytest.raises(CommandError, match="takes 3 votes per item"):
        run_command("import", write_jsonl(*make_rows(1, 1)), "--batch", "sums", "--raters", 5)


class DirectorySource:
    stored = []

    def can_read(self, path):
        return path.is_dir()

    def read_items(self, path, reading):
        yield from [NewItem(1, "Q", b'{"path":"one"}', attachment="bundle")] * 2
        yield Rejection(3, "It is a link.")

    def store_records(self, written):
        self.stored.extend((Content.objects.get(pk=pk).question, item.attachment) for pk, item in written)


def test_custom_source_handles_path_and_stores_attachments(run_command, tmp_path, monkeypatch, settings):
    settings.MATHVET_IMPORT_SOURCES = ["folders"]
    monkeypatch.setattr("annotator.importing.files.import_string", {"folders": DirectorySource}.get)
    assert get_counts(run_command("import", tmp_path, "--batch", "sums")) == (1, 1, 1)
    assert DirectorySource.stored == [("Q", "bundle")]
    assert Item.objects.get().traits == {"path": "one"}


def test_row_with_answer_error_label_and_no_answer_is_rejected(run_command, write_jsonl):
    rows = [{"question": "Q", "answer": answer, "answer_label": "logic_error"} for answer in ("A", "")]
    report = run_command("import", write_jsonl(*rows), "--batch", "sums", "--labels", "final")
    assert (report["verdicts"], report["rejected"]) == (1, 1)
    assert "no answer was found" in report["rejections"][0]["reason"]
