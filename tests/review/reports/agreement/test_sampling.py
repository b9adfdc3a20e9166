"""The defect rate is estimated early only while the labelled items are a random sample of the batch."""

import json

import pytest

from annotator.batch_settings.actions import update_batch
from annotator.models import Batch
from tests.factories import COMPUTING_ERROR, CORRECT, make_vote


@pytest.fixture
def import_rows(run_command, tmp_path):
    def import_row_range(rows, name="sums"):
        path = tmp_path / f"{name}-{rows.start}.jsonl"
        path.write_text("".join(json.dumps({"question": f"Q{row}", "answer": "A"}) + "\n" for row in rows))
        run_command("import", path, "--batch", name, *(["--raters", 1] if rows.start == 0 else []))
        return Batch.objects.get(name=name)

    return import_row_range


@pytest.fixture
def label_rows(annotators):
    """Return a function that labels `rows` of the batch "sums". Every fifth row is faulty."""

    def label_row_range(rows):
        for item in Batch.objects.get(name="sums").items.filter(row__in=rows):
            make_vote(item, annotators[0], CORRECT if item.row % 5 else COMPUTING_ERROR)

    return label_row_range


@pytest.fixture
def fetch_estimate(reviewer, make_api_client):
    """Return a function that fetches the estimated defect rate, or the reason why there is none."""

    def fetch_rate_or_reason():
        defects = make_api_client(reviewer).get("/api/v1/batches/sums/overview/").json()["defects"]
        return defects["rate"]["value"] if defects["rate"] else defects["withheld"]

    return fetch_rate_or_reason


def test_estimate_needs_ten_labelled_items_and_allows_imports_before_them(import_rows, label_rows, fetch_estimate):
    import_rows(range(10))
    import_rows(range(10, 20))
    label_rows(range(9))
    assert "once 10 items" in fetch_estimate()
    label_rows([9])
    assert fetch_estimate() == pytest.approx(0.2)


def test_other_batches_and_settings_do_not_withhold_estimate(import_rows, label_rows, fetch_estimate, admin):
    batch = import_rows(range(20))
    label_rows(range(10))
    update_batch(import_rows(range(5), "other"), by=admin, suspects_first=True)
    update_batch(batch, by=admin, show_evidence=True)
    assert fetch_estimate() == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("cause", "expected_reason"),
    [
        ("suspects first", "Suspects were served first"),
        ("items", "were imported after"),
        ("votes", "were imported after"),
    ],
)
def test_biased_sample_withholds_estimate_until_all_items_are_labelled(
    cause, expected_reason, import_rows, label_rows, fetch_estimate, admin, run_command, tmp_path
):
    batch = import_rows(range(15 if cause == "items" else 20))
    label_rows(range(10))
    if cause == "suspects first":
        update_batch(batch, by=admin, suspects_first=True)
        update_batch(batch, by=admin, suspects_first=False)
    elif cause == "items":
        import_rows(range(15, 20))
    else:
        (tmp_path / "votes.csv").write_text("row,rater,label\n10,someone,unrealistic\n")
        run_command("import_votes", tmp_path / "votes.csv", "--batch", "sums")
    assert expected_reason in fetch_estimate()
    label_rows(range(11 if cause == "votes" else 10, 20))
    assert fetch_estimate() == pytest.approx(0.2)


def test_imported_votes_give_an_estimate_once_they_cover_nearly_all_items(
    import_rows, fetch_estimate, run_command, tmp_path
):
    import_rows(range(21))
    results = []
    for rows in (range(10), range(10, 20)):
        lines = "".join(f"{row},someone,{'correct' if row % 5 else 'unrealistic'}\n" for row in rows)
        (tmp_path / "votes.csv").write_text(f"row,rater,label\n{lines}")
        run_command("import_votes", tmp_path / "votes.csv", "--batch", "sums")
        results.append(fetch_estimate())
    assert "may not be a random sample" in results[0]
    assert results[1] == pytest.approx(0.2)
