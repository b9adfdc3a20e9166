"""From a verdict or a finding to an accepted fix and an export, in a browser."""

from playwright.sync_api import expect

from annotator.models import Item
from review.fixes.drafts import start_fix
from review.models import Fix
from sandbox.bundles.sources import open_task_set
from sandbox.verifiers.repair import parse_expected_answer
from tests.factories import (
    COMPUTING_ERROR,
    CONTRADICTION,
    CORRECT,
    build_verdict_fields,
    make_batch,
    make_user,
    make_vote,
    make_votes,
)
from tests.sandbox.task_batches import make_task_batch
from tests.sandbox.task_factories import make_v1_task

LONG_TIMEOUT = {"timeout": 60_000}
FABRICATED_OUTPUT_ANSWER = "Count them.\n```python\nprint(50 - 30)\n```\n```output\n27\n```\nSo there are 27."


def accept_next_fix(site, reviewer, batch):
    review_page = site.open_page(reviewer, f"/batches/{batch}/fixes/?show=proposed")
    review_page.locator("tbody a").first.click()
    review_page.get_by_role("button", name="Accept").click()
    expect(review_page.get_by_text("is accepted.")).to_be_visible()


def test_inner_space_defect_is_detected_fixed_accepted_and_exported(site, admin, reviewer, run_command, tmp_path):
    make_task_batch({"pair": make_v1_task("3, 5"), "single": make_v1_task("7")})
    page = site.open_page(admin, "/batches/tasks/audit/")
    page.get_by_role("button", name="Audit 2 tasks").click()
    page.locator(".findings").get_by_role("link", name="Unsolvable").click(**LONG_TIMEOUT)
    expect(page.locator("#tasks tbody tr")).to_have_count(1)
    page.get_by_role("link", name="pair", exact=True).click()
    page.get_by_role("button", name="Fix X").click()

    verifier = page.get_by_label("tests/test.sh")
    verifier.fill(verifier.input_value().replace(" | tr -d ' '", ""))
    expect(page.locator(".lines del")).to_contain_text("tr -d")
    verifier.press("Control+Enter")
    expect(page.locator(".after [data-probe=solution] [data-reward]")).to_have_text("1.0", **LONG_TIMEOUT)
    expect(page.locator(".before [data-probe=solution] [data-reward]")).to_have_text("0.0")
    expect(page.locator(".after")).to_contain_text("Binary signal")

    page.get_by_role("button", name="Give it a sound verifier").click()
    for probe, ratio in {"solution": "1.0", "wrong": "0.5", "missing": "0.0"}.items():
        expect(page.locator(f".after [data-probe={probe}] [data-ratio]")).to_have_text(ratio, **LONG_TIMEOUT)
    page.get_by_label("Expected answer", exact=True).fill("3, 6")
    expect(page.get_by_label("tests/expected_answer.txt")).to_have_value("3, 6\n")
    page.get_by_role("button", name="Propose", exact=True).click()
    expect(page.locator(".after .badge.good")).to_have_text("Sound", **LONG_TIMEOUT)
    accept_next_fix(site, reviewer, "tasks")

    run_command("export", "--batch", "tasks", "--format", "harbor", "--out", tmp_path / "tasks.parquet")
    with open_task_set(tmp_path / "tasks.parquet", "tasks") as exported:
        files = {task.path: task.files for task in exported.tasks}
    assert parse_expected_answer(files["pair"]) == "3, 6"
    assert b"tr -d" not in files["pair"]["tests/test.sh"]
    assert files["single"] == make_v1_task("7")


def test_fixed_contradiction_and_fabricated_output_appear_in_clean_export(
    site, annotators, reviewer, run_command, tmp_path, load_dataset
):
    rows = [
        {"question": "A square has sides of $3$ and a perimeter of $13$. What is its area?", "answer": "It is $9$."},
        {"question": "Of 50 people, 30 leave. How many stay?", "answer": FABRICATED_OUTPUT_ANSWER},
    ]
    contradictory, fabricated = make_batch(rows).items.order_by("row")
    make_vote(contradictory, annotators[0], CONTRADICTION, "Four sides of 3 make 12.")
    make_votes(contradictory, annotators[1:], CONTRADICTION)
    make_votes(fabricated, annotators, COMPUTING_ERROR)

    page = site.open_page(make_user("fixer"), "/batches/sums/fixes/")
    page.get_by_role("button", name="Fix the next item").click()
    expect(page.locator("blockquote")).to_contain_text("Four sides of 3 make 12.")
    page.get_by_label("Question", exact=True).fill(rows[0]["question"].replace("13", "12"))
    expect(page.locator(".words ins")).to_have_text("12")
    expect(page.locator("#draft .katex").nth(1)).to_contain_text("12")
    page.get_by_role("button", name="Propose", exact=True).click()

    page.get_by_role("button", name="Check this version").click()
    expect(page.locator("#checks")).to_contain_text("Output differs", **LONG_TIMEOUT)
    page.get_by_label("Answer", exact=True).fill(FABRICATED_OUTPUT_ANSWER.replace("27", "20"))
    page.keyboard.press("Control+Enter")
    expect(page.locator("#checks")).to_contain_text("Output matches", **LONG_TIMEOUT)
    page.get_by_role("button", name="Propose", exact=True).click()
    expect(page.get_by_text("No other item is waiting")).to_be_visible()

    for _ in rows:
        accept_next_fix(site, reviewer, "sums")
    make_votes(Item.objects.get(row=0, version=1), annotators, CORRECT)
    history = site.open_page(reviewer, f"/items/{contradictory.pk}/").locator("#history")
    expect(history).to_contain_text("Accepted a fix")
    expect(history).not_to_contain_text("annotator-1")

    run_command("export", "--batch", "sums", "--format", "hf", "--out", tmp_path / "dataset")
    clean, fixes = load_dataset(tmp_path / "dataset", "clean"), load_dataset(tmp_path / "dataset", "fixes")
    assert "$12$" in clean[0]["question"]
    assert clean[1]["answer"] == FABRICATED_OUTPUT_ANSWER.replace("27", "20")
    assert list(fixes["error_type"]) == ["contradictions", "computing_error"]
    assert (fixes[1]["answer"], fixes[1]["fixed_answer"]) == (FABRICATED_OUTPUT_ANSWER, clean[1]["answer"])


def test_a_second_tab_cannot_overwrite_the_first_and_keeps_its_text(site, faulty_item, admin):
    first, second = (site.open_page(admin, start_fix(faulty_item, admin).get_absolute_url()) for _ in range(2))
    first.get_by_label("Answer", exact=True).fill("It is 42.")
    expect(first.locator(".words ins")).to_have_text("42")
    second.get_by_label("Answer", exact=True).fill("Forty-two.")
    expect(second.locator("#problem")).to_contain_text("edited in another place")
    expect(second.get_by_label("Answer", exact=True)).to_have_value("Forty-two.")
    assert faulty_item.fixes.get().answer == "It is 42."
    second.get_by_role("button", name="Send mine anyway").click()
    expect(second.locator(".words ins")).to_contain_text("Forty")
    assert faulty_item.fixes.get().answer == "Forty-two."


def open_fix_editor(site, reviewer):
    item = make_batch([{"question": "Q", "answer": "A", **build_verdict_fields(COMPUTING_ERROR)}]).items.get()
    page = site.open_page(reviewer, start_fix(item, reviewer).get_absolute_url())
    page.get_by_label("Answer", exact=True).focus()
    page.keyboard.press("End")
    return page


def test_draft_autosaves_during_typing_and_after_reconnect(site, reviewer):
    page = open_fix_editor(site, reviewer)
    page.keyboard.type("x" * 40, delay=100)
    assert Fix.objects.get().answer.startswith("Axxx")
    page.context.set_offline(True)
    page.keyboard.type(" offline")
    expect(page.locator("#problem")).to_be_visible()
    page.context.set_offline(False)
    expect(page.locator("#draft .words")).to_contain_text("offline", **LONG_TIMEOUT)
    assert Fix.objects.get().answer.endswith(" offline")


def test_leaving_editor_prompts_only_with_unsaved_changes(site, reviewer):
    page, dialog_types = open_fix_editor(site, reviewer), []
    page.on("dialog", lambda dialog: (dialog_types.append(dialog.type), dialog.dismiss()))
    page.route("**/save/", lambda request: request.abort())
    page.keyboard.type(" more")
    page.get_by_role("link", name="Guidelines").click(no_wait_after=True)
    expect(page.locator("#problem")).to_be_visible()
    assert dialog_types == ["beforeunload"]
    page.unroute("**/save/")
    page.get_by_role("button", name="Propose", exact=True).click()
    expect(page.get_by_text("is with the reviewers")).to_be_visible()
    assert (dialog_types, Fix.objects.get().answer) == (["beforeunload"], "A more")
