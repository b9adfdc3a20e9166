"""Run by `test_optional_side.py`, with the side in `row.py.txt` added to the table."""

import json

import pytest
from django.core.management import CommandError

from annotator.batch_settings.actions import update_batch
from annotator.labelling.gold import matches_gold
from annotator.models import Batch, Item
from annotator.taxonomy import Labels
from mathvet.errors import ConflictError, UserError
from review.fixes.queue import count_by_error_type
from review.llm.suggestions.prompts import build_fix_prompt, parse_fix_reply
from tests.factories import CORRECT, make_vote, make_votes, run_jobs
from tests.model_server import build_completion

BARE_ROW = {"question": "What is 3 × 8?", "reference_answer": "21"}
WORKED_ROW = BARE_ROW | {"answer": "3 × 8 = 21"}
SOUND = Labels(question="correct", optional="correct")
WRONG = Labels(question="correct", optional="wrong", optional_value="24")
BOTH_WRONG = WRONG._replace(answer="computing_error")


@pytest.fixture
def import_rows(run_command, tmp_path):
    """Return a function that imports `rows` into the batch `name` and returns its first item."""

    def import_file(*rows, name="sums", options=()):
        path = tmp_path / f"{name}.jsonl"
        path.write_text("\n".join(map(json.dumps, rows)))
        run_command("import", path, "--batch", name, "--raters", 2, *options)
        return Item.objects.get(batch__name=name, row=0)

    return import_file


@pytest.fixture
def worked_item(import_rows, admin):
    item = import_rows(WORKED_ROW)
    update_batch(item.batch, by=admin, asks_optional=True)
    return Item.objects.get()


def test_batch_without_setting_is_unchanged(import_rows, annotators, reviewer, make_client):
    item = import_rows(WORKED_ROW)
    assert 'name="optional"' not in make_client(annotators[0]).get("/batches/sums/label/").text
    assert "optional_label" not in make_client(reviewer).get("/batches/sums/items/").text
    assert "optional_detection" not in make_client(reviewer).get("/batches/sums/models/").text
    with pytest.raises(UserError, match="does not apply"):
        make_vote(item, annotators[0], CORRECT._replace(optional="correct"))
    make_votes(item, annotators[:2], CORRECT)
    assert (item.pattern, item.labels) == ("0a0a", CORRECT)
    with pytest.raises(ConflictError, match="has votes"):
        update_batch(item.batch, by=None, asks_optional=True)


def test_votes_from_page_and_api_settle_item(import_rows, annotators, make_client, make_api_client):
    item = import_rows(BARE_ROW)
    client, api = make_client(annotators[0]), make_api_client(annotators[1])
    page = client.get("/batches/sums/label/").text
    assert 'name="optional" value="wrong" data-key="8"' in page
    assert "Judge the optional side last." in page
    fields = {"question": "correct", "optional": "wrong", "optional_value": "24"}
    assert client.post(f"/items/{item.pk}/vote/", fields).status_code == 200
    api.post("/api/v1/batches/sums/next/")
    url = f"/api/v1/items/{item.pk}/vote/"
    assert "optional side needs a label" in api.put(url, {"question": "correct"}, format="json").text
    assert api.put(url, fields, format="json").json().items() >= fields.items()
    item.refresh_from_db()
    assert (item.status, item.pattern, item.labels) == ("settled", "0-Y0-Y", WRONG)


def test_disagreement_reaches_review_agreement_and_filters(import_rows, annotators, reviewer, make_client, run_command):
    item = import_rows(BARE_ROW)
    make_votes(item, annotators[:2], SOUND, WRONG)
    assert (item.status, matches_gold(SOUND, WRONG)) == ("review", False)
    report = run_command("agreement", "--batch", "sums")
    assert [report[view]["observed"] for view in ("question", "optional", "optional_detection")] == [1, 0, 0]
    client = make_client(reviewer)
    assert "optional=wrong&amp;optional_value=24" in client.get("/batches/sums/review/").text
    assert "Confusion on the optional side" in client.get("/batches/sums/").text
    assert item.get_absolute_url() in client.get("/batches/sums/items/?side=optional&pair=correct,wrong").text


def test_item_with_two_faults_is_queued_once_and_needs_both_fixed(worked_item, annotators, reviewer, make_api_client):
    make_votes(worked_item, annotators[:2], BOTH_WRONG)
    assert +count_by_error_type(worked_item.batch) == {"": 1, "answer.computing_error": 1, "optional.wrong": 1}
    api, author_api = make_api_client(reviewer), make_api_client(annotators[0])
    item_counts = [
        len(api.get(f"/api/v1/batches/sums/items/?optional_label={code}").json()["items"])
        for code in ("wrong", "correct")
    ]
    assert item_counts == [1, 0]
    url = f"/api/v1/fixes/{author_api.post('/api/v1/batches/sums/fixes/next/').json()['id']}/"
    author_api.patch(url, {"answer": "3 × 8 = 24"}, format="json")
    assert "optional side is unchanged" in author_api.post(f"{url}propose/").text
    revision = author_api.patch(url, {"reference_answer": "24"}, format="json").json()["revision"]
    assert author_api.post(f"{url}propose/").status_code == 200
    run_jobs()
    response = api.post(f"{url}accept/", {"revision": revision}, format="json")
    assert response.status_code == 200, response.text
    fixed_item = Item.objects.get(version=1)
    assert (fixed_item.has_optional, fixed_item.labels) == (True, CORRECT._replace(optional="correct"))


def test_export_is_faulty_and_imports_again(worked_item, annotators, import_rows, run_command, tmp_path):
    labels = WRONG._replace(answer="correct")
    make_votes(worked_item, annotators[:2], labels)
    run_command("export", "--batch", "sums", "--format", "jsonl", "--out", tmp_path / "export.jsonl")
    row = json.loads((tmp_path / "export.jsonl").read_text())
    assert (row["outcome"], row["optional_label"], row["votes"][0]["optional_value"]) == ("faulty", "wrong", "24")
    imported_item = import_rows(row, name="again", options=["--labels", "final"])
    assert (imported_item.labels, Batch.objects.get(name="again").asks_optional) == (labels, True)
    run_command("export", "--batch", "sums", "--format", "hf", "--out", tmp_path / "dataset")
    assert "| `optional` | `wrong` | The value is another. | 1 |" in (tmp_path / "dataset/README.md").read_text()


def test_imported_votes_need_the_column(import_rows, run_command, tmp_path):
    import_rows(BARE_ROW)
    path = tmp_path / "votes.csv"
    path.write_text("row,rater,question_label\n0,a,correct\n")
    with pytest.raises(CommandError, match="no column for the optional side"):
        run_command("import_votes", path, "--batch", "sums")
    path.write_text("row,rater,optional_label,optional_value\n0,a,wrong,24\n0,b,incorrect,24\n")
    run_command("import_votes", path, "--batch", "sums")
    assert Item.objects.get().labels == WRONG


def test_judge_is_prompted_and_scored(import_rows, annotators, run_command, model_server):
    make_votes(import_rows(BARE_ROW, {"question": "Is 7 prime?"}), annotators[:2], WRONG)
    prompts = []
    model_server.answer = lambda prompt: prompts.append(prompt) or build_completion("Verdict: wrong")
    report = run_command("judge", "--batch", "sums", "--task", "optional_detection")
    assert (report["asked"], report["accuracy"]) == (1, 1)
    assert "Problem:\nWhat is 3 × 8?\n\nFinal value:\n21" in prompts[0]


def test_suggestion_covers_each_fault():
    faults = BOTH_WRONG.faults
    prompt = build_fix_prompt(WORKED_ROW, faults, [], None, include_types=True)
    assert "Solution:\n3 × 8 = 21\n\nFinal value:\n21" in prompt
    changes = parse_fix_reply("<solution>24</solution><result>24</result>", [fault.side for fault in faults], True)
    assert changes == {"answer": "24", "reference_answer": "24"}
