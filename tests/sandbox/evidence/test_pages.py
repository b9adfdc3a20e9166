import pytest
from axe_playwright_python.sync_playwright import Axe
from django.urls import reverse
from playwright.sync_api import expect

from sandbox.evidence import api, views
from tests.factories import CORRECT, make_vote, run_jobs


@pytest.fixture(autouse=True)
def zero_wait_timeout(monkeypatch):
    monkeypatch.setattr(views, "JOB_WAIT_SECONDS", 0)


def test_a_reviewer_checks_one_item(items, reviewer, make_client):
    client, url = make_client(reviewer), reverse("item-evidence", args=[items[1].pk])
    assert "Check this answer" in client.get(url).text
    assert "Checking the answer" in client.post(url).text
    run_jobs()
    html = client.get(url).text
    assert "NameError" in html
    assert "&lt;b&gt; 4" in html
    assert "<b>" not in html


def test_panel_is_empty_when_item_has_nothing_to_check(items, reviewer, make_client):
    for item in items[3:]:
        assert make_client(reviewer).get(reverse("item-evidence", args=[item.pk])).content == b""


@pytest.mark.parametrize("show_evidence", [False, True])
@pytest.mark.parametrize("served", [False, True])
def test_annotators_see_evidence_only_when_enabled(
    batch, items, annotators, reviewer, make_client, make_api_client, show_evidence, served
):
    batch.show_evidence = show_evidence
    batch.save()
    item, annotator = items[2], annotators[0]
    if served:
        make_vote(item, annotator, CORRECT)
    make_api_client(reviewer).post(reverse("api-gather-item-evidence", args=[item.pk]))
    run_jobs()
    client, api_client, panel_url = (
        make_client(annotator),
        make_api_client(annotator),
        reverse("item-evidence", args=[item.pk]),
    )
    allowed = show_evidence and served
    assert ("Same as the reference" in client.get(panel_url).text) == allowed
    assert [
        client.post(panel_url).status_code,
        api_client.get(reverse("api-item-evidence", args=[item.pk])).status_code,
        api_client.post(reverse("api-gather-item-evidence", args=[item.pk])).status_code,
    ] == ([200, 200, 202] if allowed else [403] * 3)
    assert api_client.get(reverse("api-evidence", args=["sums"])).status_code == 403
    assert client.get(reverse("evidence-panel", args=["sums"])).status_code == 403


def test_api_collects_and_lists_evidence(items, reviewer, make_api_client, monkeypatch):
    api_client, url = make_api_client(reviewer), reverse("api-evidence", args=["sums"])
    assert api_client.get(reverse("api-item-evidence", args=[items[0].pk])).json()["checked"] is False
    assert api_client.post(url + "gather/").status_code == 202
    run_jobs()
    assert api_client.get(url + "?flag=code_fails").json() == {
        "answers": 4,
        "out_of_date": 0,
        "checked": 4,
        "flags": {"output_differs": 1, "code_fails": 1, "final_answer_differs": 1},
        "in_review": 0,
        "items": [{"id": items[1].pk, "row": 1, "flags": ["code_fails"], "out_of_date": False}],
        "next_start": None,
    }
    assert api_client.get(url + "?flag=other").status_code == 400
    monkeypatch.setattr(api, "PAGE_SIZE", 2)
    second_page = api_client.get(url + "?start=2").json()
    assert ([item["row"] for item in second_page["items"]], second_page["next_start"]) == ([2, 3], 4)
    evidence = api_client.get(reverse("api-item-evidence", args=[items[0].pk])).json()
    assert (evidence["programs"][0]["real"], evidence["final_answer"]["match"]) == ("20", "different")


@pytest.mark.no_database
def test_reviewer_checks_item_and_batch_in_browser(site, batch, items, reviewer):
    page = site.open_page(reviewer, reverse("item", args=[items[0].pk]))
    page.get_by_role("button", name="Check this answer").click()
    expect(page.locator(".evidence pre.wrong")).to_have_text("20", timeout=60_000)
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert Axe().run(page, context=f"#evidence-{items[0].pk}").response["violations"] == []

    page.goto(reverse("batch", args=["sums"]))
    page.get_by_role("button", name="Check the rest").click()
    expect(page.locator("#evidence")).to_contain_text("Answers checked: 4 of 4.", timeout=60_000)
    assert Axe().run(page, context="#evidence").response["violations"] == []
    page.locator("#evidence a[href$='code_fails']").click()
    expect(page.locator(f"main a[href^='{items[1].get_absolute_url()}']").first).to_be_visible()
    expect(page.locator(f"main a[href^='{items[2].get_absolute_url()}']")).to_have_count(0)
