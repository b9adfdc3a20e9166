"""Optimistic concurrency for votes, decisions, reopening and fixes."""

import pytest
from playwright.sync_api import expect

from annotator.models import Vote
from review.decisions.actions import decide_item, get_last_decision_id, reopen_item
from review.fixes.drafts import edit_fix, propose_fix, start_fix
from review.fixes.edits import Edit
from review.fixes.reviews import accept_fix
from review.models import Decision
from tests.factories import COMPUTING_ERROR, CORRECT, LOGIC_ERROR, build_verdict_fields, make_batch, make_votes
from tests.live_server import press_keys, press_keys_and_wait

CORRECT_BODY = {"question": "correct", "answer": "correct"}


def make_disputed_items(annotators, item_count):
    items = list(make_batch(item_count).items.order_by("position"))
    for item in items:
        make_votes(item, annotators, CORRECT, CORRECT, COMPUTING_ERROR)
    return items


def test_stale_vote_is_refused_with_the_stored_vote(annotators, make_api_client):
    make_batch(1)
    api = make_api_client(annotators[0])
    url = f"/api/v1/items/{api.post('/api/v1/batches/sums/next/').data['id']}/vote/"
    first_vote = {"question": "unrealistic", "note": "Half a cow.", "revision": 0}
    revision = api.put(url, first_vote).data["revision"]
    assert api.put(url, first_vote).status_code == 200

    conflict = api.put(url, CORRECT_BODY | {"revision": 0})
    assert (conflict.status_code, conflict.data["revision"]) == (409, revision)
    assert conflict.data["current"]["note"] == Vote.objects.get().note == "Half a cow."
    assert api.put(url, CORRECT_BODY | {"revision": revision}).status_code == 200
    assert api.put(url, {"question": "contradictions"}).status_code == 200


def test_second_label_tab_keeps_its_input_and_replaces_the_vote_only_on_request(site, annotators):
    make_batch(2)
    first_tab, second_tab = (site.open_page(annotators[0], "/batches/sums/label/") for _ in range(2))
    first_tab.locator("[name=note]").fill("Half a cow.")
    press_keys_and_wait(first_tab, "Escape", "5", "Enter")
    second_tab.locator("[name=note]").fill("Fine.")
    press_keys(second_tab, "Escape", "1", "q", "Enter")
    expect(second_tab.locator("#problem")).to_contain_text("Unrealistic. Its note: “Half a cow.”")
    expect(second_tab.locator("[name=note]")).to_have_value("Fine.")
    assert Vote.objects.get().note == "Half a cow."

    second_tab.get_by_role("button", name="Send mine anyway").click()
    expect(second_tab.locator("[name=note]")).to_have_value("")
    assert (Vote.objects.get().labels, Vote.objects.get().note) == (CORRECT, "Fine.")


def test_undo_key_retried_after_a_lost_response_reopens_one_decision(site, annotators, reviewer):
    first_item, second_item, _third_item = make_disputed_items(annotators, 3)
    page = site.open_page(reviewer, "/batches/sums/review/")

    def drop_response(route):
        route.fetch()
        route.abort()

    page.route("**/reopen-last/", drop_response)
    page.reload()  # a route that is added to a loaded page may miss its next request
    for _ in range(2):
        press_keys_and_wait(page, "1", "e", "Enter")
    press_keys(page, "z")
    expect(page.locator("#problem")).to_be_visible()
    page.unroute("**/reopen-last/")
    press_keys_and_wait(page, "z")
    expect(page.locator("#desk").get_by_role("link", name=str(second_item))).to_be_visible()
    assert Decision.objects.get(standing=True).item == first_item


def test_undo_key_does_not_withdraw_a_decision_that_the_page_did_not_know(annotators, reviewer, admin, make_client):
    first_item, second_item = make_disputed_items(annotators, 2)
    for item in (first_item, second_item):
        decide_item(item, reviewer, CORRECT)
    revision = get_last_decision_id(first_item.batch, reviewer)
    reopen_item(second_item, admin)
    decide_item(second_item, admin, LOGIC_ERROR)
    response = make_client(reviewer).post("/batches/sums/review/reopen-last/", {"revision": revision})
    assert (response.status_code, Decision.objects.filter(standing=True).count()) == (409, 2)


def test_stale_reopen_does_not_withdraw_a_newer_decision(annotators, reviewer, admin, make_api_client, make_client):
    [item] = make_disputed_items(annotators, 1)
    decide_item(item, reviewer, CORRECT)
    api, url = make_api_client(reviewer), f"/api/v1/items/{item.pk}/"
    revision = api.get(url).data["revision"]
    assert f'name="revision" value="{revision}"' in make_client(reviewer).get(f"/items/{item.pk}/").text
    reopen_item(item, admin)
    decide_item(item, admin, LOGIC_ERROR)

    conflict = api.post(url + "reopen/", {"revision": revision})
    assert (conflict.status_code, conflict.data["current"]) == (409, {"change": "Decided an item", "actor": "admin"})
    assert make_client(reviewer).post(f"/items/{item.pk}/reopen/", {"revision": revision}).status_code == 409
    assert api.post(url + "drop/", {"revision": revision, "reason": "Wrong."}).status_code == 409
    assert Decision.objects.get(standing=True).reviewer == admin
    for _ in range(2):
        assert api.post(url + "reopen/", {"revision": conflict.data["revision"]}).status_code == 204


@pytest.mark.parametrize(("method", "action", "body"), [("put", "decision", CORRECT_BODY), ("post", "unresolved", {})])
def test_decision_repeated_after_reopening_is_refused(annotators, reviewer, make_api_client, method, action, body):
    [item] = make_disputed_items(annotators, 1)
    api = make_api_client(reviewer)
    body = body | {"revision": api.post("/api/v1/batches/sums/review/next/").data["revision"]}
    send_request, url = getattr(api, method), f"/api/v1/items/{item.pk}/{action}/"
    assert send_request(url, body).status_code < 300
    reopen_item(item, reviewer)
    assert send_request(url, body).status_code == 409
    assert not Decision.objects.filter(standing=True).exists()


@pytest.mark.parametrize("resource", ["gold", "precedent"])
def test_a_verdict_that_has_changed_is_not_marked(annotators, reviewer, admin, make_api_client, make_client, resource):
    [item] = make_disputed_items(annotators, 1)
    decide_item(item, reviewer, CORRECT)
    api, path = make_api_client(reviewer), f"/items/{item.pk}/{resource}/"
    body = {"revision": api.get(f"/api/v1/items/{item.pk}/").data["revision"]}
    reopen_item(item, admin)
    decide_item(item, admin, LOGIC_ERROR)
    assert make_client(reviewer).post(path, body | {"on": ""}).status_code == 409
    conflict = api.put(f"/api/v1{path}", body)
    assert conflict.status_code == 409
    assert api.put(f"/api/v1{path}", {"revision": conflict.data["revision"]}).status_code == 204


def test_bulk_review_does_not_withdraw_a_decision_made_after_its_preview(annotators, admin, reviewer, make_api_client):
    [item] = make_disputed_items(annotators, 1)
    decide_item(item, reviewer, CORRECT)
    api, url, body = make_api_client(reviewer), "/api/v1/batches/sums/review/", {"items": [item.pk]}
    revision = api.post(url, body | {"preview": True}, format="json").data["revision"]
    decide_item(item, admin, LOGIC_ERROR, reopen=True)
    conflict = api.post(url, body | {"revision": revision}, format="json")
    assert (conflict.status_code, Decision.objects.get(standing=True).labels) == (409, LOGIC_ERROR)
    assert api.post(url, body | {"revision": conflict.data["revision"]}, format="json").data["moved"] == 1


def test_resuming_a_fix_checks_its_revision_and_creates_one_draft(admin, reviewer, make_client):
    item = make_batch([{"question": "Q", "answer": "A", **build_verdict_fields(COMPUTING_ERROR)}]).items.get()
    fix = edit_fix(start_fix(item, admin), admin, Edit(answer="B"))
    client, url = make_client(reviewer), f"/fixes/{fix.pk}/resume/"
    assert [client.post(url, {"revision": revision}).status_code for revision in (0, 1, 1)] == [409, 200, 200]
    assert [draft.answer for draft in reviewer.fixes.all()] == ["B"]


@pytest.mark.parametrize("action", ["propose", "accept", "send-back", "revert", "discard"])
def test_action_on_a_stale_fix_is_refused(admin, reviewer, make_api_client, make_client, action):
    item = make_batch([{"question": "Q", "answer": "A", **build_verdict_fields(COMPUTING_ERROR)}]).items.get()
    fix = start_fix(item, admin)
    for answer in ("B", "C"):
        fix = edit_fix(fix, admin, Edit(answer=answer))
    if action != "propose":
        fix = propose_fix(fix, admin)
    if action == "revert":
        fix = accept_fix(fix, reviewer)
    user, state = admin if action == "propose" else reviewer, fix.state

    def call_api(revision):
        if action == "discard":
            return make_api_client(user).delete(f"/api/v1/fixes/{fix.pk}/?revision={revision}")
        body = {"revision": revision} | ({} if action == "propose" else {"comment": "No."})
        return make_api_client(user).post(f"/api/v1/fixes/{fix.pk}/{action}/", body)

    assert make_client(user).post(f"/fixes/{fix.pk}/{action}/", {"revision": 1, "words": "No."}).status_code == 409
    conflict = call_api(1)
    assert (conflict.status_code, conflict.data["revision"], conflict.data["current"]["answer"]) == (409, 2, "C")
    assert item.fixes.get().state == state
    assert call_api(2).data["state"] != state
