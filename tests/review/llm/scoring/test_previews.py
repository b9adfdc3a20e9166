"""Previewing predictions, checking their match, and replacing stored ones."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError
from playwright.sync_api import expect

from review.models import Run
from tests.factories import run_jobs

UNCERTAIN_CONTENT = "row,result,note\n0,correct,it’s\n".encode() + b"1,incorrect,caf\xe9\n"


@pytest.fixture
def score_rows(run_command, tmp_path):
    """Import Q0 to Q3 with the ids 1 to 4, after a duplicate of Q0, and return a function that scores rows."""

    def write_rows(rows):
        (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return tmp_path / "rows.jsonl"

    items = [{"id": n + 1, "question": f"Q{n}", "answer": f"A{n}", "label": "correct"} for n in (0, 0, 1, 2, 3)]
    run_command("import", write_rows(items), "--batch", "sums", "--labels", "final")
    arguments = ("--batch", "sums", "--task", "answer_detection", "--model", "m")
    return lambda rows, *options: run_command(
        "score", write_rows({"result": "correct"} | row for row in rows), *arguments, *options
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"source_id": n} for n in range(4)], "look shifted"),
        ([{"row": n} for n in (0, 2, 3, 4)], "may be shifted"),
        ([{"idx": n} for n in (0, 2)], "may be shifted"),
        ([{"row": 0, "question": "Q1"}], "has the question of row 1"),
        ([{"row": 0, "answer": "A0"}, {"row": 1, "answer": "A1, edited"}], "Line 2: The row's text differs"),
        ([{"row": 0, "batch": "other"}], "for the batch “other”"),
    ],
)
def test_wrong_match_is_refused(score_rows, rows, message):
    with pytest.raises(CommandError, match=message):
        score_rows(rows)
    assert not Run.objects.exists()


def test_preview_shows_own_batch_rows_beside_their_items(score_rows):
    rows = [{"row": 0, "batch": "other"}, {"row": 2, "batch": "sums", "question": "Q2", "answer": "The model's own"}]
    preview = score_rows(rows, "--preview")
    assert [(row["line"], row["item"]["question"]) for row in preview["predictions"]] == [(2, "Q2")]
    assert not Run.objects.exists()


def test_api_replaces_only_confirmed_predictions_and_never_an_admins_for_a_reviewer(
    score_rows, make_api_client, admin, reviewer
):
    def upload_file(user, path="", **fields):
        fields |= {
            "file": SimpleUploadedFile("p.csv", b"row,result\n0,correct\n"),
            "task": "answer_detection",
            "model": "m",
        }
        response = make_api_client(user).post(f"/api/v1/batches/sums/predictions/{path}", fields, "multipart")
        run_jobs()
        return response

    assert upload_file(reviewer).status_code == 202
    run_id = upload_file(admin, "preview/").json()["replaces"]["id"]
    assert (upload_file(admin).status_code, Run.objects.get().pk) == (409, run_id)
    assert upload_file(admin, replace=run_id).status_code == 202
    assert upload_file(admin, replace=run_id).status_code == 409
    assert upload_file(reviewer, replace=Run.objects.get().pk).status_code == 403
    assert Run.objects.get().job.created_by == admin


def test_page_states_what_it_replaces_and_asks_first(site, score_rows, admin, tmp_path):
    score_rows([{"row": 0}, {"row": 1}])
    (tmp_path / "new.csv").write_text("row,result\n3,incorrect\n")
    page = site.open_page(admin, "/batches/sums/models/")
    page.get_by_label("File").set_input_files(tmp_path / "new.csv")
    page.get_by_label("Name on the leaderboard").first.fill("m")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("main")).to_contain_text("Their number: 2")
    expect(page.locator("article")).to_contain_text("Q3")
    assert Run.objects.get().has_prediction(0)
    page.get_by_role("button", name="Replace them").click()
    expect(page.get_by_role("row").filter(has=page.get_by_role("link", name="m", exact=True))).not_to_contain_text(
        "100.0%", timeout=30_000
    )
    assert Run.objects.get().get_label(3) == "error"


def test_api_takes_the_encoding(score_rows, admin, make_api_client):
    score_rows([{"row": 0}])
    fields = {"file": SimpleUploadedFile("p.csv", UNCERTAIN_CONTENT), "task": "answer_detection", "model": "other"}
    make_api_client(admin).post("/api/v1/batches/sums/predictions/", fields | {"encoding": "cp1252"}, "multipart")
    run_jobs()
    assert Run.objects.get(model_name="other").get_label(1) == "error"


def test_page_offers_the_encoding_that_it_asks_for(site, score_rows, admin, tmp_path):
    score_rows([{"row": 0}])
    (tmp_path / "new.csv").write_bytes(UNCERTAIN_CONTENT)
    page = site.open_page(admin, "/batches/sums/models/")
    page.get_by_label("File").set_input_files(tmp_path / "new.csv")
    page.get_by_label("Name on the leaderboard").first.fill("other")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("alert")).to_contain_text("encoding is uncertain")
    page.get_by_label("Encoding").fill("cp1252")
    page.get_by_role("button", name="Read the file again").click()
    page.get_by_role("button", name="Score them").click()
    expect(page.get_by_role("link", name="other", exact=True)).to_be_visible(timeout=30_000)
    assert Run.objects.get(model_name="other").get_label(1) == "error"
