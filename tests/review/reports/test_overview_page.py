import pytest
from playwright.sync_api import expect

from annotator.batch_settings.actions import update_batch
from mathvet.accounts.actions import create_invitation
from mathvet.models import Job
from tests.factories import COMPUTING_ERROR, CORRECT, add_items, build_verdict_fields, make_batch, make_user, make_votes
from tests.sandbox.task_batches import make_task_batch
from tests.sandbox.task_factories import make_v2_task

OVERFLOWING_CARDS_SCRIPT = """() => [document.documentElement, ...document.querySelectorAll(".card")]
    .filter((element) => element.scrollWidth > element.clientWidth).map((element) => element.innerText.slice(0, 40))"""


def test_untouched_batch_shows_only_what_applies(reviewer, make_client):
    make_batch(4)
    client = make_client(reviewer)
    page_html = client.get("/batches/sums/").text
    assert "Awaiting votes" in page_html
    assert "Votes still needed: 12." in page_html
    assert [text for text in ("Being labelled", ">Tasks<", "κ", "Defect rate") if text in page_html] == []
    assert " hidden>" in client.get("/batches/sums/funnel/").text


def test_next_steps_follow_the_state_of_the_batch(admin, reviewer, annotators, make_client):
    def get_button_texts(user=admin):
        return [step.button_text for step in make_client(user).get("/batches/sums/").context["next_steps"]]

    batch = make_batch(0)
    assert (get_button_texts(), get_button_texts(reviewer)) == (["Add a file"], [""])
    add_items(batch, 1, **build_verdict_fields(CORRECT))
    assert get_button_texts() == ["Export"]
    disputed_item, faulty_item, _open_item = add_items(batch, 3)
    make_votes(disputed_item, annotators, CORRECT, CORRECT, COMPUTING_ERROR)
    make_votes(faulty_item, annotators, COMPUTING_ERROR)
    assert get_button_texts() == ["Review", "Label", "Fix"]
    funnel_html = make_client(admin).get("/batches/sums/funnel/").text
    assert " hidden>" not in funnel_html
    assert "%</td>" not in funnel_html
    update_batch(batch, by=admin, state="paused")
    assert get_button_texts() == ["Review", "Fix", "Settings"]
    update_batch(batch, by=admin, state="archived")
    assert get_button_texts() == ["Export"]


@pytest.mark.no_database
def test_overview_updates_when_another_users_job_ends(site, admin, reviewer, annotators):
    batch = make_batch(0)
    jobs = [
        Job.objects.create(batch_id=batch.pk, created_by=admin, title=title, state="running", queue="files")
        for title in ("First job", "Second job")
    ]
    page = site.open_page(reviewer, "/batches/sums/")
    [item] = add_items(batch, 1)
    Job.objects.filter(pk=jobs[0].pk).update(state="done")
    expect(page.locator("#next-steps")).to_contain_text("Votes still needed: 3.", timeout=15_000)
    make_votes(item, annotators, COMPUTING_ERROR)
    Job.objects.filter(pk=jobs[1].pk).update(state="done")
    expect(page.locator("#next-steps")).to_contain_text("Faulty items need a fix.", timeout=15_000)
    expect(page.locator("#funnel")).to_be_visible()
    expect(page.get_by_text("Second job")).to_have_count(0)


def test_overview_updates_after_a_job_that_started_and_ended_between_two_polls(site, admin, reviewer, annotators):
    batch = make_batch(1)
    page = site.open_page(reviewer, "/batches/sums/")
    make_votes(batch.items.get(), annotators, COMPUTING_ERROR)
    Job.objects.create(batch_id=batch.pk, created_by=admin, title="Short job", state="done", queue="files")
    expect(page.locator("#next-steps")).to_contain_text("Faulty items need a fix.", timeout=15_000)


@pytest.mark.no_database
def test_tables_fit_their_cards_in_narrow_viewports(site, admin, run_command):
    batch, _tasks = make_task_batch({"long-path-" * 8: make_v2_task("x + 1")})
    run_command("audit", "--batch", batch.name)
    update_batch(batch, by=admin, members=[make_user("long_name_" * 6)], raters=5)
    create_invitation("reviewer", by=admin)
    page = site.open_page(admin)
    for path in ("/people/", "/history/", "/batches/tasks/audit/"):
        page.goto(path)
        expect(page.locator(".card table").first).to_be_visible()
        for width in (768, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(OVERFLOWING_CARDS_SCRIPT) == [], (path, width)
    expect(page.get_by_role("link", name="Tasks", exact=True)).to_be_visible()


def test_trends_and_leaderboard_fit_their_cards_on_a_phone(site, admin, annotators):
    for item in make_batch(2).items:
        make_votes(item, annotators, CORRECT)
    page = site.open_page(admin, viewport={"width": 360, "height": 800})
    for path in ("/trends/", "/batches/sums/models/"):
        page.goto(path)
        expect(page.locator(".card table").first).to_be_visible()
        assert page.evaluate(OVERFLOWING_CARDS_SCRIPT) == [], path
