import json
import random
from collections import Counter

import pytest
from django.core.management import CommandError
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from sklearn.metrics import accuracy_score, f1_score

from annotator.labelling.serving import serve_next_item
from annotator.models import Content, Vote
from review.llm.scoring.metrics import compute_score
from review.llm.scoring.scoring_views import SCORING_VIEWS, list_outcomes
from review.models import Run
from tests.factories import (
    COMPUTING_ERROR,
    CONTRADICTION,
    CORRECT,
    LOGIC_ERROR,
    add_items,
    build_verdict_fields,
    make_batch,
    make_votes,
    run_jobs,
)


def score_with_scikit_learn(task, true_labels, predictions):
    if task.granularity == "detection":
        # An unparsable prediction counts as incorrect for either verdict.
        predictions = [
            prediction if prediction != "other" else {"correct": "error"}.get(true_label, "correct")
            for true_label, prediction in zip(true_labels, predictions, strict=True)
        ]
        return accuracy_score(true_labels, predictions), f1_score(
            true_labels, predictions, pos_label="correct", zero_division=0
        )
    present_labels = [code for code in task.categories if code in true_labels + predictions]
    return accuracy_score(true_labels, predictions), f1_score(
        true_labels, predictions, labels=present_labels, average="macro", zero_division=0
    )


@pytest.mark.no_database
@given(st.data(), st.sampled_from(list(SCORING_VIEWS.values())))
def test_metrics_match_scikit_learn(data, task):
    pairs = data.draw(
        st.lists(st.tuples(st.sampled_from(task.categories), st.sampled_from(list_outcomes(task))), min_size=1)
    )
    scores = compute_score(task, Counter(pairs))
    expected = score_with_scikit_learn(task, *map(list, zip(*pairs, strict=True)))
    assert (scores.accuracy.value, scores.f1.value if scores.f1 else 0) == pytest.approx(expected)
    assert not scores.f1 or scores.f1.low - 1e-9 <= scores.f1.value <= scores.f1.high + 1e-9


@pytest.fixture
def score_predictions(run_command, tmp_path):
    def write_and_score(rows, task="answer_detection", model="model", *options, batch="sums"):
        (tmp_path / "said.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return run_command(
            "score", tmp_path / "said.jsonl", "--batch", batch, "--task", task, "--model", model, *options
        )

    return write_and_score


@pytest.fixture
def batch(db):
    """A batch whose answers are: correct, not judged, computing error, logic error, and still open."""
    batch = make_batch(0)
    for labels in (CORRECT, CONTRADICTION, COMPUTING_ERROR, LOGIC_ERROR):
        add_items(batch, 1, **build_verdict_fields(labels))
    add_items(batch, 1)
    return batch


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("questions_simple", "question_detection"),
        ("questions_challenging", "question_type"),
        ("answers_simple", "answer_detection"),
        ("answers_simple", "answer_type"),
    ],
)
def test_mathdebugger_task_scores_match_scikit_learn(reference_directory, run_command, score_predictions, file, name):
    path, task, rng = reference_directory / f"data/mathdebugger/{file}.json", SCORING_VIEWS[name], random.Random(7)
    run_command("import", path, "--batch", "sums", "--labels", "final")
    legacy_names = {
        "mathematical method": "logic error",
        "computing problem": "computing error",
        "ability of expression": "expression error",
    }
    types = [
        legacy_names.get(row["type"], row["type"] or "correct").replace(" ", "_")
        for row in json.loads(path.read_text())
    ]
    if task.granularity == "detection":
        true_labels = [code if code == "correct" else "error" for code in types]
    else:
        true_labels = [code for code in types if code != "correct"]
    predictions = [true_label if rng.random() < 0.6 else rng.choice(list_outcomes(task)) for true_label in true_labels]
    reply_by_outcome = {"error": "It is not correct.", "other": "I cannot say."}
    report = score_predictions(
        [{"generated_text": reply_by_outcome.get(code, code.replace("_", " "))} for code in predictions], name
    )
    assert (report["accuracy"], report.get("f1", report.get("macro_f1"))) == pytest.approx(
        score_with_scikit_learn(task, true_labels, predictions)
    )
    assert (report["items"], report["other"]) == (len(true_labels), predictions.count("other"))


def test_rows_match_by_position_by_row_or_by_id(batch, score_predictions):
    assert score_predictions([{"result": label} for label in ("Correct", "incorrect", "incorrect")])["accuracy"] == 1
    partial = score_predictions([{"row": 3, "result": "correct"}, {"row": 0, "result": "?"}])
    assert (partial["accuracy"], partial["other"], partial["missing"]) == (0, 1, 1)
    assert (
        score_predictions([{"item_id": batch.items.get(row=2).pk, "result": "computing error"}], "answer_type")[
            "macro_f1"
        ]
        == 1
    )
    assert Run.objects.count() == 2


@pytest.mark.parametrize("key", ["idx", "item", "Index", "sample_id", "questionId"])
@pytest.mark.parametrize("values", [(3, 0, 2), (2, 0, 1), (3, 1, 2), ("3.0", "0.0", "2.0")], ids=str)
def test_shuffled_rows_match_by_row_or_position_key(batch, score_predictions, key, values):
    results = ("incorrect", "correct", "incorrect")
    rows = [
        {"id": number, key: value, "result": result}
        for number, value, result in zip((1, 2, 3), values, results, strict=True)
    ]
    report = score_predictions(rows)
    assert (report["accuracy"], report["items"]) == (1, 3)


def test_shuffled_ids_from_1_are_positions(batch, score_predictions):
    rows = [{"id": 2, "result": "incorrect"}, {"id": 1, "result": "correct"}, {"id": 3, "result": "incorrect"}]
    report = score_predictions(rows)
    assert (report["accuracy"], report["items"]) == (1, 3)


def test_key_matches_the_imported_column_of_its_name(batch, score_predictions):
    for row in range(5):
        Content.objects.filter(item__row=row).update(source=json.dumps({"idx": 4 - row}))
    rows = [{"idx": 1, "result": "incorrect"}, {"idx": 4, "result": "correct"}, {"idx": 2, "result": "incorrect"}]
    report = score_predictions(rows)
    assert (report["accuracy"], report["items"]) == (1, 3)


def test_key_with_two_meanings_is_refused(batch, score_predictions):
    for row in range(5):
        Content.objects.filter(item__row=row).update(source_id=str(row + 1))
    with pytest.raises(CommandError, match="more than one way"):
        score_predictions([{"idx": 2, "result": "correct"}])


@pytest.mark.parametrize("column", ["generated_text", "response"])
def test_reply_takes_precedence_over_unrelated_score(batch, score_predictions, column):
    replies = ("Verdict: correct", "Verdict: incorrect", "")
    report = score_predictions(
        [{column: reply, "score": score} for reply, score in zip(replies, (0, 7, 0), strict=True)]
    )
    assert (report["accuracy"], report["other"]) == (pytest.approx(2 / 3), 1)


@pytest.mark.parametrize(
    "scores",
    [
        (90, 20, 1),
        ("0,9", "0,2", "０．１"),
        (True, False, False),
        ("TRUE", "False", "no"),
        ("90%", "20 %", "0,7%"),
        (1, -1, -1),
        ([True, True], "[True, False]", "[0.9 0.2]"),
        ("0,9;0,8", "0,9; 0,2", "0.1, 0.9"),
    ],
    ids=str,
)
def test_score_spellings_are_read(batch, score_predictions, scores):
    assert score_predictions([{"response": "1 + 1 = 2", "score": score} for score in scores])["accuracy"] == 1


def test_minimum_step_score_is_compared_with_threshold(batch, score_predictions):
    rows = [{"score": 0.6}, {"step_scores": [0.9, 0.4, 0.9]}, {"score": 0.1}]
    assert score_predictions(rows)["accuracy"] == 1
    assert score_predictions(rows, "answer_detection", "model", "--threshold", "0.3")["accuracy"] == pytest.approx(
        2 / 3
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"result": "correct"}] * 5, "has 5 predictions, and answer_detection covers 3"),
        ([{"row": 9, "result": "correct"}], "Line 1: No imported item"),
        ([{"row": 0, "result": "correct"}] * 2, "same item"),
        ([{"id": 1, "result": "correct"}, {"id": 2, "result": "correct"}], "has 2 predictions"),
        ([{"score": None}] * 3, "holds no predictions"),
        ([{"idx": 7, "result": "correct"}], "No imported item of this batch has the idx “7”"),
        ([{"score": score} for score in (9, 2, 1)], "range from 1 to 9"),
        ([{"score": score} for score in (0.3, -2.5, -1)], "range from -2.5 to 0.3"),
        ([{"row": 0, "guess": "correct"}], "needs a result"),
    ],
)
def test_invalid_file_is_rejected_and_previous_score_is_kept(batch, score_predictions, rows, message):
    score_predictions([{"result": "correct"}] * 3)
    marks = Run.objects.get().marks
    with pytest.raises(CommandError, match=message):
        score_predictions(rows)
    assert Run.objects.get().marks == marks


def test_predictions_mark_suspects_and_are_never_votes(score_predictions, annotators):
    make_batch(30, suspects_first=True)
    score_predictions([{"row": row, "result": "incorrect" if row == 17 else "correct"} for row in range(30)])
    assert serve_next_item("sums", annotators[0]).content.question == "What is $17 + 1$?"
    assert not Vote.objects.exists()


def test_verdicts_disputed_by_several_models_return_to_review(batch, score_predictions, reviewer, make_api_client):
    score_predictions([{"result": label} for label in ("incorrect", "correct", "?")], "answer_detection", "one")
    score_predictions([{"result": label} for label in ("incorrect", "incorrect", "?")], "answer_detection", "two")
    batch.items.filter(row=2).update(gold=True)
    score_predictions([{"result": label} for label in ("?", "correct", "?")], "answer_detection", "three")
    response = make_api_client(reviewer).post(
        "/api/v1/batches/sums/leaderboard/disputed/", {"task": "answer_detection"}
    )
    assert (response.data, batch.items.get(status="review").row) == ({"moved": 1}, 0)


def test_leaderboard_offers_disputed_verdicts_with_ten_models(batch, score_predictions, reviewer, make_client):
    for index in range(10):
        labels = ("incorrect" if index < 4 else "correct", "correct" if index < 2 else "incorrect", "incorrect")
        score_predictions([{"result": label} for label in labels], "answer_detection", f"model-{index}")
    response = make_client(reviewer).get("/batches/sums/models/?task=answer_detection")
    assert response.context["disputes"] == [(4, 1), (2, 2)]
    assert "Send to review" in response.text


def test_leaderboard_previews_the_disputed_verdicts_before_sending_them(site, batch, score_predictions, reviewer):
    for model in ("one", "two"):
        score_predictions([{"result": label} for label in ("incorrect", "incorrect", "?")], "answer_detection", model)
    page = site.open_page(reviewer, "/batches/sums/models/")
    page.get_by_role("button", name="Send to review").click()
    expect(page.get_by_role("heading", name="Send 1 item to review?")).to_be_visible()
    assert not batch.items.filter(status="review").exists()
    page.get_by_role("button", name="Send them").click()
    expect(page.get_by_text("Items sent to review: 1.")).to_be_visible()
    assert batch.items.get(status="review").row == 0


def test_the_api_splits_by_a_column_and_scores_the_annotators(annotators, reviewer, make_api_client, tmp_path):
    batch = make_batch([{"question": "Q", "answer": "A", "traits": {"level": level}} for level in "1122"])
    for item in batch.items:
        make_votes(item, annotators, CORRECT)
    (tmp_path / "said.csv").write_text("result\ncorrect\ncorrect\nincorrect\ncorrect\n")
    api = make_api_client(reviewer)
    with (tmp_path / "said.csv").open("rb") as file:
        api.post(
            "/api/v1/batches/sums/predictions/", {"file": file, "task": "answer_detection", "model": "m"}, "multipart"
        )
    run_jobs()
    leaderboard = api.get("/api/v1/batches/sums/leaderboard/?task=answer_detection&column=level").data
    assert [(segment["value"], segment["accuracy"]) for segment in leaderboard["models"][0]["split"]] == [
        ("1", 1),
        ("2", 0.5),
    ]
    assert leaderboard["annotators"]["figures"]["accuracy"] == 1


def test_uploaded_predictions_link_from_leaderboard_to_items(site, batch, reviewer, tmp_path):
    (tmp_path / "said.json").write_text(json.dumps([{"generated_text": "<b>It</b> is correct."}] * 3))
    page = site.open_page(reviewer, "/batches/sums/models/")
    page.get_by_label("File").set_input_files(tmp_path / "said.json")
    page.get_by_label("Name on the leaderboard").fill("yes-man")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("article")).to_have_count(3)
    assert not Run.objects.exists()
    page.get_by_role("button", name="Score them").click()
    expect(page.get_by_role("row", name="yes-man")).to_contain_text("33.3%", timeout=30_000)
    page.get_by_role("link", name="yes-man").click()
    page.locator(".matrix").get_by_role("link", name="2").click()
    page.get_by_role("link", name="#3").click()
    expect(page.locator("main")).to_contain_text("<b>It</b> is correct.")
