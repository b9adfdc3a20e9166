"""The editor, the queue and bulk repairs under lost responses, concurrent changes and repeated actions."""

import pytest
from playwright.sync_api import expect

from annotator.batch_settings.actions import update_batch
from annotator.models import Disclosure
from mathvet.errors import UserError
from mathvet.models import Job
from review.fixes.checks import start_checks
from review.fixes.drafts import edit_fix, propose_fix, resume_fix, start_fix
from review.fixes.edits import Edit
from review.fixes.queue import claim_next_item
from review.fixes.reviews import accept_fix, revert_fix
from review.models import Fix
from sandbox.models import Task
from sandbox.verifiers.repair import build_sound_task, parse_expected_answer, repair_task
from sandbox.verifiers.tasks.actions import set_current_bundle, store_bundle
from tests.factories import CONTRADICTION, add_items, build_verdict_fields, make_batch
from tests.live_server import drop_response, hold_requests, pop_request
from tests.review.fixes.test_fixing import make_proposed_fix
from tests.sandbox.task_batches import make_task_batch
from tests.sandbox.task_factories import make_v1_task


def open_task_editor(site, user, files):
    _batch, [task] = make_task_batch({"sum": files})
    return site.open_page(user, start_fix(task.item, user).get_absolute_url())


def wait_until_saved(page):
    expect(page.locator("#editor .unsaved")).to_be_hidden(timeout=20_000)


def test_blank_expected_answer_is_refused(site, admin):
    page = open_task_editor(site, admin, make_v1_task("42"))
    for answer in ("4", ""):
        page.locator("#text-reference_answer").fill(answer)
        wait_until_saved(page)
    page.get_by_role("button", name="Propose", exact=True).click()
    expect(page.locator("#problem")).to_contain_text("The expected answer is blank.")
    page.locator("#text-reference_answer").fill("43")
    expect(page.locator("#problem")).to_be_hidden(timeout=20_000)
    assert Fix.objects.get().state == "draft"


def test_reference_follows_files_that_are_edited_one_by_one(site, admin):
    page = open_task_editor(site, admin, make_v1_task("42"))
    page.locator("#files details").evaluate_all("groups => groups.forEach(group => group.open = true)")
    for path in ("solution/solve.sh", "tests/test.sh", "tests/test_state.py"):
        field = page.get_by_label(path)
        field.fill(field.input_value().replace("42", "43"))
        wait_until_saved(page)
    expect(page.locator("#text-reference_answer")).to_have_value("43")
    assert Fix.objects.get().reference_answer == "43"


@pytest.mark.parametrize("path", ["tests/expected_answer.txt", "solution/answer.txt"])
def test_disagreeing_answer_files_are_refused(admin, path):
    _batch, [task] = make_task_batch({"sum": build_sound_task("What is 6 × 7?", "42")})
    with pytest.raises(UserError, match=r"have another: solution/answer\.txt"):
        make_proposed_fix(task.item, admin, files={path: "43\n"})


def test_autosave_keeps_typing_in_a_file(site, admin):
    page = open_task_editor(site, admin, build_sound_task("What is 6 × 7?", "42"))
    routes = hold_requests(page, "**/save/")
    page.locator("#text-reference_answer").fill("43")
    first_save = pop_request(page, routes)
    page.get_by_label("tests/test.sh").press("Control+End")
    page.keyboard.type("# one")
    first_save.continue_()
    page.unroute("**/save/")
    expect(page.get_by_label("tests/expected_answer.txt")).to_have_value("43\n")
    page.keyboard.type(" two")
    wait_until_saved(page)
    files = Fix.objects.get().files
    assert (parse_expected_answer(files), files["tests/test.sh"][-9:]) == ("43", b"# one two")


def test_editor_recovers_from_lost_responses_and_shows_the_state(site, admin, faulty_item):
    fix = make_proposed_fix(faulty_item, admin, answer="A")
    page = site.open_page(admin, fix.get_absolute_url() + "?edit")
    page.on("dialog", lambda dialog: dialog.accept())
    answer = page.locator("#text-answer")
    page.route("**/save/", drop_response, times=1)
    answer.fill("B")
    expect(page.locator("#problem")).to_be_visible()
    answer.fill("A")
    wait_until_saved(page)
    assert Fix.objects.get().answer == "A"
    expect(page.locator("#fix-badges .badge")).to_have_text("Draft")

    page.route("**/save/", drop_response, times=1)
    answer.fill("C")
    expect(page.locator("#problem")).to_be_visible()
    page.route("**/save/", lambda route: route.abort())
    answer.fill("CD")
    page.reload()
    page.unroute("**/save/")
    expect(answer).to_have_value("CD")
    wait_until_saved(page)
    assert Fix.objects.get().answer == "CD"


def test_editor_continues_after_the_task_is_repaired(site, admin):
    page = open_task_editor(site, admin, make_v1_task("42"))
    repaired_files = repair_task(make_v1_task("42"))
    set_current_bundle(Task.objects.get(), store_bundle(repaired_files))
    page.locator("#text-question").fill("What is 6 × 7?")
    wait_until_saved(page)
    expect(page.get_by_label("tests/test.sh")).to_have_value(repaired_files["tests/test.sh"].decode())
    assert Fix.objects.get().file_changes == {"instruction.md": "What is 6 × 7?"}


def test_edit_of_a_replaced_file_is_a_conflict(admin, make_client):
    _batch, [task] = make_task_batch({"sum": make_v1_task("42")})
    url, revision = f"/fixes/{start_fix(task.item, admin).pk}/save/", f"0:{task.current_id}"
    set_current_bundle(task, store_bundle(repair_task(task.current.files)))
    assert make_client(admin).post(url, {"revision": revision, "file:tests/test.sh": "exit"}).status_code == 409


def test_annotator_resumes_a_stale_draft_once(site, annotators, reviewer):
    [item] = add_items(make_batch(0, self_review=True), 1, **build_verdict_fields(CONTRADICTION))
    draft = edit_fix(claim_next_item(item.batch, annotators[0]), annotators[0], Edit(answer="Mine."))
    accept_fix(make_proposed_fix(item, reviewer, question="Better?"), reviewer, reason="Checked.")
    page = site.open_page(annotators[0], draft.get_absolute_url())
    page.get_by_role("button", name="Start your own from it").click()
    page.locator("#text-answer").fill("Mine, edited.")
    wait_until_saved(page)
    assert resume_fix(draft, annotators[0]) == Fix.objects.get(state="draft", answer="Mine, edited.")


def test_queue_fits_narrow_screens_and_back_works_after_pass(site, reviewer, admin):
    batch = make_batch(0)
    items = add_items(batch, 2, **build_verdict_fields(CONTRADICTION))
    page = site.open_page(reviewer, "/batches/sums/fixes/")
    for width in (768, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.locator(".card:has(table)").evaluate("card => card.scrollWidth - card.clientWidth") == 0
    page.get_by_role("button", name="Fix the next item").click()
    page.get_by_role("button", name="Pass").click()
    expect(page.locator(".fix-bar h2")).to_contain_text(str(items[1]))
    page.go_back()
    expect(page.locator(".fix-bar h2")).to_contain_text(str(items[0]))
    assert claim_next_item(batch, admin).item == items[0]


def test_task_page_offers_no_fix_to_a_voter_and_links_to_the_current_version(site, annotators, admin, reviewer):
    _batch, [task] = make_task_batch({"sum": make_v1_task("42")})
    fix = edit_fix(start_fix(task.item, admin), admin, Edit(answer="It is 42."))
    revert_fix(accept_fix(propose_fix(fix, admin), reviewer, reason="Checked."), reviewer)
    page = site.open_page(annotators[0], task.get_absolute_url())
    expect(page.get_by_role("link", name="Item #0")).to_have_attribute("href", task.item.get_absolute_url())
    expect(page.get_by_role("button", name="Fix X")).to_have_count(0)


def test_selected_repair_is_accepted_reverted_and_not_offered_again(site, reviewer, run_command):
    _batch, tasks = make_task_batch({"first": make_v1_task("1"), "second": make_v1_task("2")})
    run_command("repair", "--batch", "tasks")
    page = site.open_page(reviewer, "/batches/tasks/audit/repairs/?offered_start=0")
    page.get_by_label("second").check()
    page.get_by_role("button", name="Accept all but the selected").click()
    expect(page.get_by_text("Repairs accepted: 1")).to_be_visible(timeout=30_000)
    page.goto(tasks[0].item.get_absolute_url())
    page.get_by_role("link", name="Fix to #0").click()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Revert").click()
    expect(page.locator("#fix-badges")).to_contain_text("Reverted")
    assert not Disclosure.objects.exists()
    report = run_command("repair", "--batch", "tasks")
    assert (report["repaired"], [task["path"] for task in report["left_tasks"]]) == (1, ["first"])


def test_repairs_page_confirms_an_exclusion_across_pages_and_offers_nothing_once_archived(
    admin, run_command, make_client, monkeypatch
):
    batch, _tasks = make_task_batch({"first": make_v1_task("1"), "second": make_v1_task("2")})
    run_command("repair", "--batch", "tasks")
    client, url = make_client(admin), "/batches/tasks/audit/repairs/"
    assert "hx-confirm" not in client.get(url).text
    monkeypatch.setattr("review.fixes.repairs.views.PAGE_SIZE", 1)
    assert "A selection on another page does not count. Repairs on offer: 2." in client.get(url).text
    update_batch(batch, by=admin, state="archived")
    assert [text for text in ("Make the repairs", "Accept them all") if text in client.get(url).text] == []


def test_text_typed_after_a_fix_became_stale_is_resumed(site, admin, reviewer):
    [item] = add_items(make_batch(0), 1, **build_verdict_fields(CONTRADICTION))
    page = site.open_page(reviewer, start_fix(item, reviewer).get_absolute_url())
    accept_fix(make_proposed_fix(item, admin, question="Their question?"), reviewer, reason="Checked.")
    page.locator("#text-question").fill("My question?")
    expect(page.locator("#fix-badges")).to_contain_text("Out of date", timeout=20_000)
    page.get_by_role("button", name="Propose", exact=True).click()
    expect(page.locator("#problem")).to_contain_text("The item was changed")
    page.get_by_role("link", name="Nothing is lost").click()
    page.get_by_role("button", name="Start your own from it").click()
    expect(page.locator("#fix-badges")).to_contain_text("Draft")
    expect(page.locator("#text-question")).to_have_value("My question?")


def test_no_fix_is_offered_in_an_archived_batch(admin, make_client):
    item = update_batch(make_batch(1), by=admin, state="archived").items.get()
    assert make_client(admin).get(f"/items/{item.pk}/fix/").url == item.get_absolute_url()


def test_replaced_check_job_is_cancelled_after_the_commit(admin, django_capture_on_commit_callbacks):
    _batch, [task] = make_task_batch({"sum": make_v1_task("42")})
    fix = start_fix(task.item, admin)
    first_job = Job.objects.filter(pk=start_checks(fix, admin).pk)
    with django_capture_on_commit_callbacks() as callbacks:
        start_checks(fix, admin)
    assert first_job.get().state == "queued"
    callbacks[-1]()
    assert first_job.get().state == "cancelled"
