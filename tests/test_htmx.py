"""htmx in a browser: failed requests, request ordering, inherited attributes and polling."""

import re

import pytest
from django.contrib.sessions.models import Session
from django.urls import reverse
from playwright.sync_api import expect

from annotator.models import Vote
from mathvet.models import Job
from review.decisions.models import Decision
from review.fixes.drafts import start_fix
from review.llm.providers.models import Provider
from review.models import Fix
from tests.factories import COMPUTING_ERROR, CORRECT, build_verdict_fields, make_batch, make_votes
from tests.live_server import hold_requests, pop_request, press_keys, press_keys_and_wait
from tests.sandbox.task_batches import make_task_batch
from tests.sandbox.task_factories import make_v1_task

# Each value is a path, the selector of a text field, and the name of the button that submits it.
FORMS = {
    "token": ("/account/", "[hx-post] [name=name]", "Make a token"),
    "upload": ("/imports/new/", "[name=name]", "Preview"),
    "guidelines": ("/batches/sums/guidelines/", "[name=text]", "Save"),
    "editor": ("/items/{item_id}/fix/", "#text-answer", "Propose"),
}
OUT_OF_BAND_MARKUP = '<main hx-swap-oob="outerHTML:main">Replaced</main>'


@pytest.fixture
def faulty_item(site):
    return make_batch([{"question": "Q", "answer": "A", **build_verdict_fields(COMPUTING_ERROR)}]).items.get()


@pytest.mark.parametrize("form_name", FORMS)
def test_a_failed_request_shows_a_message_and_keeps_the_input(site, admin, faulty_item, form_name):
    path, field_selector, button_name = FORMS[form_name]
    start_fix(faulty_item, admin)
    page = site.open_page(admin, path.format(item_id=faulty_item.pk))
    field = page.locator(field_selector)

    def assert_submit_fails(expected_message):
        page.get_by_role("button", name=button_name, exact=True).click()
        expect(page.locator("#problem")).to_contain_text(expected_message)
        expect(page.locator("#problem")).to_be_visible()
        expect(field).to_have_value("typed")

    page.context.set_offline(True)
    field.fill("typed")
    assert_submit_fails("cannot be reached")
    page.context.set_offline(False)

    page.route("**/*", lambda route: route.fulfill(status=502, content_type="text/html", body="<h1>Bad gateway</h1>"))
    assert_submit_fails("may or may not have been stored")
    page.route("**/*", lambda route: route.fulfill(status=503, content_type="text/html", body="<h1>Unavailable</h1>"))
    assert_submit_fails("did not take this")
    page.route("**/*", lambda route: route.fulfill(status=409, content_type="text/plain", body=OUT_OF_BAND_MARKUP))
    assert_submit_fails(OUT_OF_BAND_MARKUP)

    Session.objects.all().delete()
    page.unroute("**/*")
    assert_submit_fails("signed out")
    expect(page.locator("#problem").get_by_role("link", name="Sign in")).to_be_visible()


def test_a_vote_is_sent_once_and_can_be_retried_after_a_timeout(site, annotators):
    make_batch(2)
    page = site.open_page(annotators[0], "/batches/sums/label/")
    page.clock.install()
    routes = hold_requests(page, "**/vote/")
    press_keys(page, "3", "Enter", "Enter", "b")
    pop_request(page, routes)
    page.clock.fast_forward(31_000)
    expect(page.locator("#problem")).to_contain_text("cannot be reached")
    assert routes == []
    page.unroute("**/vote/")
    press_keys_and_wait(page, "Enter")
    assert Vote.objects.get().question_label == "lack_of_conditions"


def test_the_next_item_starts_at_the_top_and_a_pending_panel_does_not_block_a_vote(site, annotators):
    make_batch([{"question": "Q", "answer": "Step.\n\n" * 80, "reference_answer": "1"}] * 3, show_evidence=True)
    page = site.open_page(annotators[0], "/batches/sums/label/")
    routes = hold_requests(page, "**/evidence/")
    page.get_by_role("button", name="Check this answer").click()
    assert not pop_request(page, routes).request.post_data
    assert page.evaluate("scrollY") > 0
    press_keys_and_wait(page, "3", "Control+Enter")
    assert page.evaluate("scrollY") == 0
    pop_request(page, routes)
    press_keys_and_wait(page, "3", "Enter")
    press_keys_and_wait(page, "b")
    press_keys_and_wait(page, "f")
    assert Vote.objects.count() == 2


def test_a_reviewer_decides_reopens_and_passes(site, annotators, reviewer):
    for item in make_batch(2).items:
        make_votes(item, annotators, CORRECT, CORRECT, COMPUTING_ERROR)
    page = site.open_page(reviewer, "/batches/sums/review/")
    queue_size = page.locator(".judging-bar > [hx-get]")
    expect(queue_size).to_contain_text("2")
    press_keys_and_wait(page, "t", "Enter")
    expect(queue_size).to_contain_text("1")
    assert Decision.objects.count() == 1
    press_keys_and_wait(page, "z")
    expect(queue_size).to_contain_text("2")
    press_keys_and_wait(page, "u")
    expect(queue_size).to_contain_text("1")
    press_keys_and_wait(page, "p")
    expect(page.locator("#desk > .desk, #desk > .empty")).to_have_count(1)
    expect(page.locator("#problem")).to_be_hidden()


def test_queued_editor_requests_send_the_current_revision(site, reviewer, faulty_item):
    page = site.open_page(reviewer, start_fix(faulty_item, reviewer).get_absolute_url())
    routes = hold_requests(page, "**/save/")
    page.locator("#text-answer").fill("First")
    first_save = pop_request(page, routes)
    page.locator("#text-answer").fill("Second")
    page.wait_for_timeout(400)  # longer than the autosave delay, so a second save is queued
    page.locator("#text-answer").fill("Third")
    page.get_by_role("button", name="Propose", exact=True).click()
    first_save.continue_()
    page.unroute("**/save/")
    expect(page.get_by_text("is with the reviewers")).to_be_visible()
    assert Fix.objects.get().answer == "Third"


def test_the_editor_adds_and_deletes_a_file_and_discards_the_draft(site, reviewer):
    batch, _ = make_task_batch({"single": make_v1_task("7")})
    page = site.open_page(reviewer, start_fix(batch.items.get(), reviewer).get_absolute_url())
    page.get_by_label("The path of a new file").fill("tests/it's-new.txt")
    page.get_by_role("button", name="Add a file").click()
    new_file = page.locator("#files details", has_text="tests/it's-new.txt")
    new_file.get_by_role("button", name="Delete this file").click()
    expect(new_file).to_have_count(0)
    page.locator("#text-note").fill("A note")
    page.get_by_label("Expected answer", exact=True).fill("8")
    expect(page.locator(".words ins")).to_have_text("8")
    page.reload()
    page.get_by_role("button", name="Discard the draft").click()
    expect(page).to_have_url(re.compile(r"/fixes/$"))


def test_a_fix_is_commented_on_sent_back_accepted_and_reverted(site, admin, reviewer, faulty_item):
    author_page = site.open_page(admin, reverse("fix-editor", args=[faulty_item.pk]))
    author_page.get_by_role("button", name="Start a fix").click()
    author_page.locator("#text-answer").fill("B")
    author_page.get_by_role("button", name="Propose", exact=True).click()
    expect(author_page.get_by_text("is with the reviewers")).to_be_visible()
    page = site.open_page(reviewer, Fix.objects.get().get_absolute_url())
    for comment, button_name in {"Why B?": "Only comment", "Explain it.": "Send back"}.items():
        page.get_by_label("Comment").fill(comment)
        with page.expect_navigation():
            page.get_by_role("button", name=button_name).click()
        expect(page.locator("aside")).to_contain_text(comment)
    author_page.reload()
    with author_page.expect_navigation():
        author_page.get_by_role("button", name="Propose", exact=True).click()
    page.reload()
    page.on("dialog", lambda dialog: dialog.accept())
    for button_name in ("Accept", "Revert", "Start your own from it"):
        with page.expect_navigation():
            page.get_by_role("button", name=button_name).click()
    page.get_by_role("button", name="Drop the item").click()
    page.get_by_role("textbox", name="Why should this item be dropped?").fill("Duplicate")
    with page.expect_navigation():
        page.get_by_role("button", name="Drop it").click()
    assert Fix.objects.latest("pk").drops


def test_an_admin_manages_people(site, admin, reviewer):
    page = site.open_page(admin, "/people/")
    row = page.locator("tr", has=page.get_by_role("rowheader", name="reviewer"))
    row.get_by_role("button", name="Reset the password").click()
    expect(page.locator("#secret")).to_be_visible()
    row.get_by_role("combobox").select_option("annotator")
    row.get_by_role("button", name="Change the role").click()
    expect(page.locator("#secret")).to_have_count(0)
    page.once("dialog", lambda dialog: dialog.dismiss())
    row.get_by_role("button", name="Deactivate").click()
    reviewer.refresh_from_db()
    assert (reviewer.role, reviewer.is_active) == ("annotator", True)
    page.once("dialog", lambda dialog: dialog.accept())
    row.get_by_role("button", name="Deactivate").click()
    row.get_by_role("button", name="Activate", exact=True).click()
    expect(row.get_by_role("combobox")).to_be_visible()
    page.get_by_role("button", name="Make an invitation link").click()
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Withdraw").click()
    expect(page.get_by_text("Invited")).to_have_count(0)
    expect(page.get_by_role("heading", name="People")).to_have_count(1)


def test_an_endpoint_is_saved_and_deleted_without_sending_its_form(site, admin, model_server):
    page = site.open_page(admin, "/endpoints/")
    page.on("dialog", lambda dialog: dialog.accept())
    for button_name in ("Save", "Delete"):
        page.locator("summary", has_text="local").click()
        with page.expect_navigation(), page.expect_request(lambda request: request.method == "POST") as sent:
            page.get_by_role("button", name=button_name).click()
        assert bool(sent.value.post_data) == (button_name == "Save")
    assert not Provider.objects.exists()


def test_an_upload_shows_progress_and_its_draft_can_be_discarded(site, admin):
    page = site.open_page(admin, "/imports/new/")
    page.get_by_label("Name").fill("sums")
    page.get_by_label("File").set_input_files(
        {"name": "rows.jsonl", "mimeType": "text/plain", "buffer": b'{"question": "Q"}\n' * 10_000}
    )
    devtools = page.context.new_cdp_session(page)
    devtools.send("Network.enable")
    conditions = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 100_000}
    devtools.send("Network.emulateNetworkConditions", conditions)
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("progressbar", name="Upload")).to_be_visible()
    expect(page.get_by_role("button", name="Preview")).to_be_disabled()
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Discard").click()
    expect(page).to_have_url(re.compile("/imports/new/$"))


def test_polling_resumes_after_a_network_error_and_a_job_can_be_cancelled(site, admin):
    job = Job.objects.create(title="Audit", state="running", created_by=admin, total=4)
    page = site.open_page(admin, reverse("jobs"))
    page.context.set_offline(True)
    expect(page.locator("#problem")).to_contain_text("cannot be reached")
    Job.objects.filter(pk=job.pk).update(done=2)
    page.context.set_offline(False)
    expect(page.locator(".job")).to_contain_text("50%")
    page.get_by_role("button", name="Cancel").press("Enter")
    expect(page.locator(".job")).to_contain_text("Cancelled")


def test_lists_load_more_rows_and_trends_update_the_url(site, admin):
    make_batch(60)
    page = site.open_page(admin)
    expect(page.locator("[hx-trigger='intersect once'] > *").first).to_be_visible()
    page.goto("/batches/sums/items/")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("tbody tr")).to_have_count(60)
    page.goto("/trends/")
    page.locator("#view").select_option(index=1)
    expect(page).to_have_url(re.compile("view="))
    expect(page.locator("#comparison")).to_have_count(1)
    page.go_back()
    expect(page.locator("#selection")).to_be_visible()
