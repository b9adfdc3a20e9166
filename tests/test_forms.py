"""static/js/forms.js and drafts.js in a browser: busy state, drafts, errors, confirmation and repeated keys."""

import pytest
from django.contrib.sessions.models import Session
from django.urls import reverse
from playwright.sync_api import expect

from annotator.batch_settings.actions import update_batch
from annotator.guidelines.actions import save_guidelines
from annotator.models import Batch, Vote
from mathvet.accounts.actions import create_token
from mathvet.accounts.models import Invitation, Token, hash_secret
from mathvet.history.models import Event
from review.decisions.models import Decision
from review.exports.models import Export
from review.models import Fix, Provider
from tests.factories import COMPUTING_ERROR, CORRECT, build_verdict_fields, make_batch, make_user, make_votes
from tests.live_server import drop_response, hold_requests, pop_request, press_keys, press_keys_and_wait
from tests.sandbox.task_batches import make_task_batch
from tests.sandbox.task_factories import make_v1_task

LABEL_PATH = "/batches/sums/label/"


def make_disputed_batch(annotators, item_count):
    for item in make_batch(item_count).items:
        make_votes(item, annotators, CORRECT, CORRECT, COMPUTING_ERROR)


def answer_next_dialog(page, *, accept):
    """Accept or dismiss the next confirmation. Return the list that receives its message."""
    messages = []
    page.once(
        "dialog", lambda dialog: (messages.append(dialog.message), dialog.accept() if accept else dialog.dismiss())
    )
    return messages


def retry_after_lost_response(page, submit_form):
    page.route("**/*", drop_response)
    submit_form()
    expect(page.locator("#problem")).to_contain_text("may or may not have been stored")
    page.unroute("**/*")
    submit_form()


def pause_clock(page):
    """Stop the time in `page` and the pages that it loads, so that a test decides how long a result was visible."""
    page.clock.install(time=0)
    page.clock.pause_at(60)


def test_a_pending_vote_locks_its_form_and_a_lost_response_can_be_retried(site, annotators):
    make_batch(2)
    page = site.open_page(annotators[0], LABEL_PATH)
    routes = hold_requests(page, "**/vote/")
    press_keys(page, "3", "Enter", "4", "n", "x", "Control+Enter")
    expect(page.locator("form.desk")).to_contain_text("Saving…")
    expect(page.get_by_label("Contradictions")).to_be_disabled()
    expect(page.locator("[name=question]:checked")).to_have_value("lack_of_conditions")
    expect(page.locator("[name=note]")).to_have_value("")

    drop_response(pop_request(page, routes))
    expect(page.locator("form.desk #problem")).to_contain_text("may or may not have been stored")
    assert routes == []
    page.unroute("**/vote/")
    press_keys_and_wait(page, "Control+Enter")
    assert Vote.objects.get().question_label == "lack_of_conditions"


def test_an_unsaved_change_to_a_vote_is_marked_and_can_be_undone(site, annotators):
    make_batch(2)
    page = site.open_page(annotators[0], LABEL_PATH, viewport={"width": 1280, "height": 600})
    mark, checked_label = page.get_by_text("Not saved"), page.locator("[name=question]:checked")
    press_keys_and_wait(page, "3", "Enter")
    press_keys_and_wait(page, "b")
    expect(mark).to_be_hidden()
    press_keys_and_wait(page, "4", "f")
    page.reload()
    press_keys_and_wait(page, "b")
    expect(checked_label).to_have_value("contradictions")
    expect(mark).to_be_in_viewport()
    page.get_by_role("button", name="Undo changes").click()
    expect(checked_label).to_have_value("lack_of_conditions")
    expect(mark).to_be_hidden()


def test_a_review_draft_survives_pass_and_reopen_and_belongs_to_its_user(site, annotators, reviewer, admin):
    make_disputed_batch(annotators, 2)
    page = site.open_page(reviewer, "/batches/sums/review/")
    note = page.locator("[name=note]")
    note.fill("Half a thought")
    press_keys_and_wait(page, "Escape", "4", "p")
    expect(note).to_have_value("")
    press_keys_and_wait(page, "3", "Enter")
    expect(note).to_have_value("Half a thought")
    press_keys_and_wait(page, "z")
    expect(note).not_to_have_value("Half a thought")
    press_keys_and_wait(page, "p")
    expect(note).to_have_value("Half a thought")
    expect(page.get_by_label("Contradictions")).to_be_checked()

    site.sign_in(page.context, admin)
    press_keys(page, "Enter")
    expect(page.locator("#problem")).to_contain_text("now signed in as admin")
    assert not Decision.objects.filter(standing=True).exists()


def test_a_repeated_key_does_not_decide_the_next_item(site, annotators, reviewer):
    make_disputed_batch(annotators, 3)
    page = site.open_page(reviewer, "/batches/sums/review/")
    pause_clock(page)
    press_keys_and_wait(page, "u")
    page.clock.run_for(350)
    press_keys(page, "u")
    expect(page.get_by_role("status").filter(has_text="was ignored")).to_be_visible()
    page.clock.run_for(1000)
    press_keys_and_wait(page, "u")
    assert Decision.objects.count() == 2


def test_a_repeated_key_does_not_accept_the_next_proposal(site, admin, reviewer, make_api_client):
    api = make_api_client(admin)
    for item in make_batch([{"question": "Q", "answer": "A", **build_verdict_fields(COMPUTING_ERROR)}] * 2).items:
        fix_id = api.post(reverse("api-fix-draft", args=[item.pk]), {"answer": "B"}).data["id"]
        assert api.post(f"/api/v1/fixes/{fix_id}/propose/").status_code == 200
    page = site.open_page(reviewer, Fix.objects.earliest("pk").get_absolute_url())
    pause_clock(page)
    with page.expect_navigation():
        press_keys(page, "a")
    page.clock.run_for(350)
    press_keys(page, "a")
    expect(page.get_by_text("was ignored")).to_be_visible()
    assert Fix.objects.filter(state="accepted").count() == 1
    page.clock.run_for(1000)
    with page.expect_navigation():
        press_keys(page, "a")
    assert Fix.objects.filter(state="accepted").count() == 2


def test_enter_and_sign_out_work_after_signing_in_again(site):
    make_batch(2)
    user = make_user("returning")
    user.set_password("a long passphrase")
    user.save()
    page = site.open_page(user, LABEL_PATH)
    Session.objects.all().delete()
    press_keys(page, "3", "Enter")
    with page.context.expect_page() as opened:
        page.locator("#problem").get_by_role("link", name="Sign in").click()
    opened.value.locator("[name=username]").fill("returning")
    opened.value.locator("[name=password]").fill("a long passphrase")
    with opened.value.expect_navigation():
        opened.value.keyboard.press("Enter")
    opened.value.close()
    press_keys_and_wait(page, "Enter")
    assert (Vote.objects.count(), len(page.context.pages)) == (1, 1)
    press_keys(page, "4")
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("[name=password]")).to_be_visible()
    assert (Session.objects.count(), page.evaluate("sessionStorage.length")) == (0, 0)


def test_signing_out_of_an_expired_session_leads_to_the_sign_in_page(client, db):
    assert client.post("/sign-out/").url == "/sign-in/"


def test_a_restored_draft_does_not_silently_replace_newer_text(site, admin, reviewer):
    batch = make_batch(1)
    page = site.open_page(admin, "/batches/sums/guidelines/")
    page.locator("textarea").fill("My rule.")
    save_guidelines(batch, "Their rule.", by=reviewer)
    page.reload()
    expect(page.locator("#preview")).to_contain_text("My rule.")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("form #problem")).to_contain_text("Their rule.")

    site.sign_in(page.context, reviewer)
    page.reload()
    expect(page.locator("textarea")).to_have_value("Their rule.")


def test_a_plain_form_shows_its_error_in_place_and_keeps_its_draft(site, admin):
    make_batch(1)
    page = site.open_page(admin, "/batches/sums/settings/")
    page.locator("#id_name").fill("a/b")
    page.get_by_role("button", name="Save settings").click()
    expect(page.get_by_text("cannot hold a slash")).to_be_visible()
    expect(page.get_by_text("Not saved")).to_be_visible()
    page.reload()
    expect(page.locator("#id_name")).to_have_value("a/b")

    page.locator("summary", has_text="Delete this batch").click()
    expect(page.get_by_text("Items: 1. Votes: 0.")).to_be_visible()
    page.locator("#typed-name").fill("sum")
    page.get_by_role("button", name="Delete this batch").click()
    expect(page.locator("form:has(#typed-name) #problem")).to_be_visible()
    page.locator("#typed-name").fill("sums")
    page.get_by_role("button", name="Delete this batch").click()
    expect(page.get_by_text("is deleted")).to_be_visible()
    assert not Batch.objects.exists()


def test_harbor_is_offered_only_for_a_batch_with_tasks(admin, make_client):
    make_batch(1)
    task_batch, _ = make_task_batch({"single": make_v1_task("7")})
    client = make_client(admin)
    pages = [client.get(f"/batches/{name}/exports/", follow=True) for name in ("sums", task_batch.name)]
    assert [(page.status_code, 'value="harbor"' in page.text) for page in pages] == [(200, False), (200, True)]


@pytest.mark.parametrize("state", ["active", "archived"])
def test_review_audit_and_fix_are_not_offered_in_an_archived_batch(admin, make_client, state):
    batch, _ = make_task_batch({"single": make_v1_task("7")})
    update_batch(batch, by=admin, state=state)
    client = make_client(admin)
    paths = (reverse("audit", args=[batch.name]), batch.task_set.get().get_absolute_url())
    html = "".join(client.get(path).text for path in paths)
    urls = [reverse(name, args=[batch.name]) for name in ("review", "audit-start")]
    urls.append(reverse("fix-editor", args=[batch.items.get().pk]))
    assert [f'"{url}"' in html for url in urls] == [state == "active"] * 3


def test_a_role_changes_only_on_request_and_self_demotion_asks_first(site, admin):
    make_user("second-admin", "admin")
    page = site.open_page(admin, "/people/")
    button = page.get_by_role("button", name="Change the role")
    expect(button).to_have_count(0)
    page.get_by_label("The role of admin").press("ArrowUp")
    messages = answer_next_dialog(page, accept=False)
    button.click()
    admin.refresh_from_db()
    assert (admin.role, messages) == ("admin", ["Give up your own admin role? Only another admin can give it back."])
    answer_next_dialog(page, accept=True)
    button.click()
    expect(page).to_have_url("/")
    admin.refresh_from_db()
    assert admin.role == "reviewer"


def test_deleting_an_endpoint_and_setting_votes_aside_ask_first(site, admin, annotators, model_server):
    make_disputed_batch(annotators, 2)
    page = site.open_page(admin, "/endpoints/")
    page.locator("summary", has_text="local").click()
    messages = answer_next_dialog(page, accept=False)
    page.get_by_role("button", name="Delete").click()
    assert "“local”" in messages[0]
    page.goto(reverse("annotators", args=["sums"]))
    messages = answer_next_dialog(page, accept=False)
    page.locator("tr", has_text="annotator-1").get_by_role("button", name="Set votes aside").click()
    assert "annotator-1 (2)" in messages[0]
    assert Provider.objects.exists()
    assert not Batch.objects.get().members.filter(set_aside=True).exists()


@pytest.mark.parametrize(
    ("path", "button", "model"),
    [("/account/", "Make a token", Token), ("/people/", "Make an invitation link", Invitation)],
)
def test_a_retry_after_a_lost_response_shows_the_same_secret(site, admin, path, button, model):
    model.objects.all().delete()
    page = site.open_page(admin, path)

    def submit_form():
        if model is Token:
            page.get_by_label("What it is for").fill("script")
        page.get_by_role("button", name=button).click()

    retry_after_lost_response(page, submit_form)
    secret = page.locator("#secret").input_value()
    assert model.objects.get().digest == hash_secret(secret.rstrip("/").rpartition("/")[2])
    assert Event.objects.filter(actor=admin).count() == 1

    submit_form()
    expect(page.locator("#secret")).not_to_have_value(secret)
    assert model.objects.count() == 2


def test_a_retry_after_a_lost_response_starts_one_export(site, admin):
    make_batch(1)
    page = site.open_page(admin, "/batches/sums/exports/")
    page.locator("[name=format][value=jsonl]").check()
    retry_after_lost_response(page, page.get_by_role("button", name="Start export").click)
    expect(page.get_by_text("Your first attempt did reach the server")).to_be_visible()
    assert Export.objects.count() == 1

    page.locator("[name=format][value=jsonl]").check()
    page.get_by_role("button", name="Start export").click()
    expect(page.get_by_role("link", name="Download")).to_have_count(2, timeout=60_000)


def test_a_retry_after_a_lost_response_follows_a_renamed_batch(site, admin):
    make_batch(1)
    page = site.open_page(admin, "/batches/sums/settings/")
    page.locator("[name=name]").fill("totals")
    retry_after_lost_response(page, page.locator("main button.primary").click)
    expect(page).to_have_url("/batches/totals/settings/")


def test_a_retry_after_a_lost_response_removes_the_revoked_token_from_the_page(site, admin):
    create_token(admin, "script")
    page = site.open_page(admin, "/account/")
    page.on("dialog", lambda dialog: dialog.accept())
    retry_after_lost_response(page, page.get_by_role("button", name="Revoke").click)
    expect(page.get_by_role("button", name="Revoke")).to_have_count(0)


def test_a_gateway_timeout_does_not_claim_that_nothing_was_stored(site, admin):
    page = site.open_page(admin, "/people/")
    page.route("**/invitations/", lambda route: route.fulfill(status=504, content_type="text/html", body="Timeout"))
    page.get_by_role("button", name="Make an invitation link").click()
    expect(page.locator("#problem")).to_contain_text("may or may not have been stored")
