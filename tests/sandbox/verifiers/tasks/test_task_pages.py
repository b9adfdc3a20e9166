import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from sandbox.verifiers.repair import build_sound_task
from tests.sandbox.task_batches import make_task_batch
from tests.sandbox.task_factories import build_reward_script, make_task, make_v1_task

pytestmark = pytest.mark.no_database

MARKUP = "<img src=x onerror=alert(1)>"


def assert_accessible(page):
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert Axe().run(page).response["violations"] == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_reviewer_audits_a_batch_and_follows_a_finding_to_its_task(site, reviewer):
    make_task_batch({"spaced": make_v1_task("3, 5, 7"), "sound": build_sound_task("What is $6 \\cdot 7$?", "42")})
    page = site.open_page(reviewer, "/batches/tasks/audit/", viewport={"width": 768, "height": 900})
    page.get_by_role("button", name="Audit 2 tasks").click()
    expect(page.get_by_role("button", name="Audit all again")).to_be_visible(timeout=60_000)
    expect(page.get_by_role("row", name="does not earn the full reward")).to_contain_text("50.0%")
    assert_accessible(page)

    page.get_by_role("link", name="Unsolvable").click()
    expect(page.locator("#tasks tbody th")).to_have_text(["spaced"])
    page.get_by_role("link", name="spaced").click()
    page.locator(".audit [data-probe=solution] summary").click()
    expect(page.locator(".audit [data-probe=solution] pre")).to_have_text("The file holds 3,5,7")

    page.get_by_label("Answer").fill(MARKUP)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#run pre")).to_contain_text(MARKUP.replace(" ", ""), timeout=30_000)
    assert_accessible(page)


def test_a_slow_run_shows_its_progress_and_then_its_result(site, annotators):
    _, [slow_task] = make_task_batch({"slow": make_task("42", "sleep 2\n" + build_reward_script("true"))})
    page = site.open_page(annotators[0], slow_task.get_absolute_url())
    page.keyboard.press("g")
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    expect(page.locator("#run [data-reward]")).to_have_text("1.0", timeout=30_000)
