import json
import random

import pytest

from review.decisions.actions import decide_item
from review.fixes.reviews import drop_item
from tests.factories import COMPUTING_ERROR, CONTRADICTION, CORRECT, LOGIC_ERROR, make_batch, make_votes

VIEWS = {"question", "answer", "question_detection", "answer_detection", "question_type", "answer_type"}


@pytest.fixture
def batch(annotators, reviewer):
    """A batch with 12 of 20 items labelled. Every labelled item from the "weak" generator is faulty."""
    random.seed(0)
    rows = [{"question": f"Q{n}", "answer": "A", "traits": {"generator": ["weak", "strong"][n % 2]}} for n in range(20)]
    items = list(make_batch(rows).items.order_by("row"))
    for item in items[1:12]:
        make_votes(item, annotators, CORRECT if item.row % 2 else COMPUTING_ERROR if item.row % 4 else CONTRADICTION)
    make_votes(items[0], annotators, COMPUTING_ERROR, COMPUTING_ERROR, LOGIC_ERROR)
    decide_item(items[0], reviewer, COMPUTING_ERROR, "The method is fine.")
    return items[0].batch


def test_command_and_api_return_same_agreement_views(batch, run_command, reviewer, make_api_client):
    report = run_command("agreement", "--batch", "sums")
    assert report.keys() >= VIEWS
    assert report["question"]["kappa"] == report["answer_detection"]["kappa"] == 1
    # Of 10 items, 9 have agreement 1 and one has agreement 1/3. Votes: 18 correct, 11 computing, 1 logic.
    chance_agreement = (18**2 + 11**2 + 1) / 30**2
    assert report["answer"]["kappa"] == pytest.approx((28 / 30 - chance_agreement) / (1 - chance_agreement))
    assert report["question_type"]["kappa"] is None
    assert (
        json.loads(make_api_client(reviewer).get("/api/v1/batches/sums/agreement/").content)["answer"]
        == report["answer"]
    )


def test_defect_rate_is_estimated_from_partial_labels_and_grouped_by_column(batch, reviewer, make_client):
    client = make_client(reviewer)
    rate = client.get("/batches/sums/").context["defects"].rate
    assert rate.low < rate.value == 0.5 < rate.high
    slices = client.get("/trends/?batch=sums&column=generator").context["slices"]
    assert [(segment.name, segment.items, segment.defects.judged) for segment in slices] == [
        ("strong", 10, 6),
        ("weak", 10, 6),
    ]
    batch.suspects_first = True
    batch.save()
    assert "Suspects were served first" in client.get("/batches/sums/").text


def test_annotator_sees_only_own_votes_and_overriding_decisions(batch, annotators, make_client):
    client = make_client(annotators[2])
    page = client.get("/batches/sums/annotators/", follow=True).text
    assert "The method is fine." in page
    assert "annotator-1" not in page
    assert client.get(f"/batches/sums/annotators/{annotators[0].pk}/").status_code == 403


def test_agreement_command_reads_vote_file(reference_directory, run_command):
    expected = json.loads((reference_directory / "data/agreement/expected.json").read_text())
    name = "fleiss1971_diagnoses"
    report = run_command("agreement", "--file", reference_directory / f"data/agreement/{name}.csv")
    assert report.keys() >= {"items", "kappa", "se", "ci95", "observed", "ac1", "alpha", "per_label"}
    assert report["kappa"] == pytest.approx((expected.get(name) or expected[f"{name}.csv"])["kappa"], abs=1e-5)


def test_rows_dropped_without_verdict_are_neither_faulty_nor_labelled(annotators, reviewer, make_api_client):
    items = list(make_batch([{"question": "Q", "answer": "A", "traits": {"level": "1"}}] * 20).items.all())
    for item in items[:10]:
        make_votes(item, annotators, CORRECT)
    for item in items[10:]:
        drop_item(item, reviewer, "A duplicate.")
    overview, split, funnel = (
        make_api_client(reviewer).get(f"/api/v1/batches/sums/{path}").json()
        for path in ("overview/", "split/?column=level", "funnel/")
    )
    assert overview["defects"] == split["values"][0]["defects"]
    assert (overview["defects"]["judged"], overview["defects"]["rate"]["value"]) == (10, 0)
    assert (funnel["labelled"], funnel["dropped"]) == (10, 10)
