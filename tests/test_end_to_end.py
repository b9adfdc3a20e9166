"""Three annotators, a reviewer and an admin take a file from upload to a dataset, in a browser."""

import json
import zipfile

import pytest
from playwright.sync_api import expect

from annotator.models import Content
from mathvet.accounts.actions import create_invitation
from tests.live_server import press_keys_and_wait
from tests.sandbox.task_factories import make_v2_task, write_parquet

CORRECT_KEYS, COMPUTING_ERROR_KEYS, LOGIC_ERROR_KEYS, CONTRADICTION_KEYS = "1q", "1e", "1w", "4"
# For each row, the keys that each of the three annotators presses. The last row is the task, which has no answer.
KEYS_BY_ROW = [
    [CORRECT_KEYS, CORRECT_KEYS, CORRECT_KEYS],
    [COMPUTING_ERROR_KEYS, COMPUTING_ERROR_KEYS, COMPUTING_ERROR_KEYS],
    [CONTRADICTION_KEYS, CONTRADICTION_KEYS, CONTRADICTION_KEYS],
    [CORRECT_KEYS, LOGIC_ERROR_KEYS, CORRECT_KEYS],
    ["1", "1", "1"],
]
EXPECTED_VERDICTS = [
    ("correct", "correct"),
    ("correct", "computing_error"),
    ("contradictions", None),
    ("correct", "logic_error"),
    ("correct", None),
]


@pytest.fixture(params=["own", "mathdebugger"])
def rows(request):
    if request.param == "own":
        return [{"question": f"A pen costs $3. What is ${n}^2$?", "answer": f"It is ${n * n}$."} for n in range(4)]
    return json.loads(
        (request.getfixturevalue("reference_directory") / "data/mathdebugger/answers_simple.json").read_text()
    )[:4]


def upload_file(page, path):
    page.get_by_label("File").set_input_files(path)
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_role("link", name="Open the batch")).to_be_visible(timeout=60_000)


def register_user(site, admin, name, role):
    page = site.open_page(None, create_invitation(role, by=admin))
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill("a phrase of four words")
    page.get_by_role("button", name="Save and sign in").click()
    return page


def label_all_items(page, annotator_index):
    page.locator(".batch-card").get_by_role("link", name="Label").click()
    for _ in KEYS_BY_ROW:
        item_id = page.locator("form[data-draft]").get_attribute("data-draft").removeprefix("vote-")
        page.wait_for_load_state()
        press_keys_and_wait(page, *KEYS_BY_ROW[Content.objects.get(pk=item_id).item.row][annotator_index], "Enter")
    expect(page.get_by_text("Nothing is left for you")).to_be_visible()


def test_uploaded_file_is_labelled_reviewed_and_exported(site, admin, rows, tmp_path, load_dataset):
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    admin_page = site.open_page(admin)
    admin_page.get_by_role("link", name="New batch").click()
    admin_page.get_by_label("Name").fill("first")
    upload_file(admin_page, tmp_path / "rows.json")
    admin_page.get_by_role("link", name="Add a file").click()
    upload_file(admin_page, write_parquet(tmp_path / "tasks.parquet", {"sum": make_v2_task("42")}))

    for annotator_index in range(3):
        label_all_items(register_user(site, admin, f"annotator-{annotator_index}", "annotator"), annotator_index)

    reviewer_page = register_user(site, admin, "reviewer", "reviewer")
    reviewer_page.locator(".batch-card").get_by_role("link", name="Review").click()
    expect(reviewer_page.locator(".ballots .tally i")).to_have_count(3)
    expect(reviewer_page.locator("main")).not_to_contain_text("annotator-")
    reviewer_page.wait_for_load_state()
    press_keys_and_wait(reviewer_page, *LOGIC_ERROR_KEYS, "Enter")
    expect(reviewer_page.get_by_text("Nothing is waiting for your review")).to_be_visible()

    reviewer_page.goto(f"/items/{Content.objects.get(item__row=4).pk}/task/")
    reviewer_page.get_by_role("button", name="Run its solution").click()
    expect(reviewer_page.locator("#run [data-reward]")).to_have_text("1.0", timeout=60_000)
    reviewer_page.get_by_label("Answer", exact=True).fill("41")
    reviewer_page.get_by_role("button", name="Run this answer").click()
    expect(reviewer_page.locator("#run [data-reward]")).to_have_text("0.0", timeout=60_000)

    admin_page.get_by_role("link", name="Open the batch").click()
    # Answers: 5 votes for correct, 3 and 1 for errors, and one item of three split. (7/9 - 35/81) / (1 - 35/81)
    expect(admin_page.locator("#agreement tr.side-1 .figure strong").first).to_have_text("0.61")
    admin_page.get_by_role("link", name="Export", exact=True).click()
    admin_page.get_by_role("button", name="Start export").click()
    with admin_page.expect_download(timeout=60_000) as download:
        admin_page.get_by_role("link", name="Download").click(timeout=60_000)
    zipfile.ZipFile(download.value.path()).extractall(tmp_path / "dataset")
    card = next((tmp_path / "dataset").rglob("README.md"))

    items = load_dataset(card.parent)
    assert list(zip(items["question_label"], items["answer_label"], strict=True)) == EXPECTED_VERDICTS
    assert [json.loads(source) for source in items["source"][:4]] == rows
    assert [len(votes) for votes in items["votes"]] == [3] * 5
    assert not {vote["annotator"] for vote in items["votes"][0]} & {
        f"annotator-{annotator_index}" for annotator_index in range(3)
    }
    assert list(load_dataset(card.parent, "clean")["row"]) == [0, 4]
    assert "| `answer` | 3 | 0.609 |" in card.read_text()
