import pytest
from playwright.sync_api import expect

from annotator.labelling.serving import serve_next_item
from annotator.models import Serving
from annotator.rendering import build_excerpt
from mathvet.errors import ConflictError
from review.decisions.actions import decide_item, reopen_item
from review.fixes.reviews import drop_item, revert_fix
from review.items.browser import listing
from review.models import Export
from tests.factories import (
    COMPUTING_ERROR,
    CONTRADICTION,
    CORRECT,
    LOGIC_ERROR,
    add_items,
    make_batch,
    make_vote,
    make_votes,
)

URL = "/api/v1/batches/sums/items/"


@pytest.fixture
def items(annotators, reviewer):
    """Four items: correct by consensus, decided by a reviewer, disputed, and with a single vote."""
    batch_items = list(make_batch(4).items.order_by("row"))
    make_votes(batch_items[0], annotators, CORRECT)
    make_votes(batch_items[1], annotators, CORRECT, COMPUTING_ERROR, COMPUTING_ERROR)
    decide_item(batch_items[1], reviewer, COMPUTING_ERROR, "A slip.")
    make_votes(batch_items[2], annotators, LOGIC_ERROR, COMPUTING_ERROR, CONTRADICTION)
    make_vote(batch_items[3], annotators[1], LOGIC_ERROR, "a private note")
    return batch_items


def list_row_numbers(response):
    return [item["row"] for item in response.data["items"]]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", [0, 1, 2, 3]),
        ("status=review", [2]),
        ("answer_label=computing_error", [1]),
        ("disagreement=1", [1, 2]),
        ("side=answer&pair=computing_error,computing_error", [1]),
        ("side=answer&pair=logic_error,computing_error", [2]),
        ('q="WHAT+is+$2"', [2]),
        ("q=$3+what+ADD", [2, 3]),
        ('q=add+"is+$3$"', [2]),
        ("vote=answer.logic_error", [2, 3]),
        ("vote=answer.computing_error&other_vote=answer.computing_error", [1]),
        ("vote=question.contradictions&other_vote=answer.logic_error", [2]),
        ("other_vote=answer.correct", [0, 1]),
        ("basis=consensus", [0]),
        ("basis=decision", [1]),
        ("q=%25", []),
        ("q=%233", [3]),
        ("start=3", [3]),
        ("evidence=code_fails", []),
        ("finding=timeout", []),
    ],
)
def test_filters_return_expected_rows(items, admin, make_api_client, query, expected):
    assert list_row_numbers(make_api_client(admin).get(f"{URL}?{query}")) == expected


def test_only_admin_can_filter_by_annotator(items, annotators, reviewer, admin, make_api_client):
    query = f"{URL}?annotator={annotators[0].pk}"
    assert list_row_numbers(make_api_client(admin).get(query)) == [0, 1, 2]
    assert make_api_client(reviewer).get(query).status_code == 403


def test_an_annotator_sees_only_their_items_and_only_decided_labels(items, annotators, make_api_client, make_client):
    api, client = make_api_client(annotators[0]), make_client(annotators[0])
    assert [item["verdict"] and item["verdict"]["answer_label"] for item in api.get(URL).data["items"]] == [
        None,
        "computing_error",
        None,
    ]
    assert list_row_numbers(api.get(URL + "?answer_label=correct")) == []
    assert list_row_numbers(api.get(URL + "?disagreement=1&labels=1")) == [1]
    assert api.get(URL + "?status=gold").status_code == 403
    assert api.get(f"/api/v1/items/{items[3].pk}/").status_code == 404
    serve_next_item("sums", annotators[0])
    assert api.get(f"/api/v1/items/{items[3].pk}/").data["votes"] is None
    assert "a private note" not in client.get(f"/items/{items[3].pk}/").text


def test_reviewer_can_vote_until_revealing_labels(items, admin, make_client):
    client, servings = make_client(admin), Serving.objects.filter(user=admin, item=items[3])
    for path in ("/batches/sums/items/", f"/items/{items[3].pk}/", "/history/"):
        assert "a private note" not in client.get(path).text
    assert not servings.exists()
    assert "a private note" in client.post(f"/items/{items[3].pk}/show-labels/", follow=True).text
    assert "a private note" in client.get("/history/?topic=vote").text
    assert serve_next_item("sums", admin).content is None


def test_consensus_is_hidden_from_reviewer_who_voted(annotators, reviewer, make_client):
    item = make_batch(1).items.get()
    make_votes(item, [reviewer, *annotators[:2]], CORRECT)
    client = make_client(reviewer)
    assert ">Settled</span>" not in client.get("/batches/sums/items/").text + client.get(f"/items/{item.pk}/").text
    assert ">Settled</span>" in client.get("/batches/sums/items/?status=settled").text
    assert item.servings.get(user=reviewer).state == "seen"


def test_reopening_does_not_restore_voting_after_labels_were_visible(items, annotators, reviewer):
    reopen_item(items[1], reviewer)
    with pytest.raises(ConflictError, match="seen this item's labels"):
        make_vote(items[1], annotators[0], COMPUTING_ERROR)


def test_restored_item_is_not_served_to_user_who_viewed_it_while_dropped(items, annotators, reviewer, make_client):
    drop = drop_item(items[3], reviewer, "By mistake.")
    assert "a private note" in make_client(annotators[0]).get(f"/items/{items[3].pk}/").text
    revert_fix(drop, reviewer)
    assert serve_next_item("sums", annotators[0]).content is None
    assert serve_next_item("sums", annotators[2]).content.pk == items[3].pk


def test_timed_out_search_resumes_from_cursor(admin, make_api_client, monkeypatch):
    monkeypatch.setattr(listing, "SEARCH_CHUNK_SIZE", 4)
    monkeypatch.setattr(listing, "SEARCH_TIMEOUT_SECONDS", 0)
    make_batch(22)
    api, matched_rows, start = make_api_client(admin), [], 0
    while start is not None:
        page = api.get(URL, {"q": '"1 + 1"', "start": start})
        matched_rows, start = matched_rows + list_row_numbers(page), page.data["next_start"]
    assert matched_rows == [1, 11, 21]


def test_item_list_query_count_is_independent_of_item_count(items, admin, make_client, django_assert_max_num_queries):
    add_items(items[0].batch, 60)
    client = make_client(admin)
    with django_assert_max_num_queries(16):
        assert client.get("/batches/sums/items/").text.count("excerpt") == 50


def test_a_selection_is_sent_to_review_or_exported(site, items, admin):
    page = site.open_page(admin, "/batches/sums/items/")
    page.get_by_label("Status").select_option("Settled")
    page.get_by_role("button", name="Filter").click()
    expect(page.get_by_text("2 items")).to_be_visible()
    page.get_by_label("#0").check()
    page.get_by_role("button", name="Send to review…").click()
    page.get_by_role("button", name="Send them").click()
    expect(page.get_by_text("Items sent to review: 1.")).to_be_visible()
    assert "status=settled" in page.url
    page.get_by_label("All that match").check()
    page.get_by_role("button", name="Export", exact=True).click()
    page.locator("[name=format][value=jsonl]").press("Enter")
    page.get_by_role("button", name="Start export").click()
    expect(page.get_by_role("link", name="Download")).to_be_visible(timeout=30_000)
    assert list(Export.objects.get().selection.values()) == [[1]]


def test_keyboard_shortcut_shows_guidelines_and_precedents(site, items, reviewer, annotators):
    page = site.open_page(reviewer, "/batches/sums/guidelines/")
    page.get_by_role("textbox", name="Guidelines").fill(r"Accept $\pi \approx 3.14$.")
    expect(page.locator("#preview .katex")).to_be_visible()
    with page.expect_navigation():
        page.get_by_role("button", name="Save").click()
    page.goto(f"/items/{items[1].pk}/")
    page.get_by_role("button", name="Pin as a precedent").click()
    expect(page.get_by_role("button", name="Mark as gold")).to_have_count(0)
    label_page = site.open_page(annotators[0], "/batches/sums/label/")
    label_page.keyboard.press("h")
    expect(label_page.locator("#guide")).to_contain_text("Accept")
    label_page.locator("#guide .precedent summary").click()
    expect(label_page.locator("#guide .precedent")).to_contain_text("A slip.")


def test_precedent_requires_decision_excludes_gold_and_is_cleared_on_reopen(items, reviewer, make_api_client):
    api, item_url = make_api_client(reviewer), f"/api/v1/items/{items[1].pk}/"
    assert api.put(f"/api/v1/items/{items[0].pk}/precedent/").status_code == 409
    assert [api.put(item_url + action).status_code for action in ("precedent/", "gold/")] == [204, 409]
    api.post(item_url + "reopen/")
    assert api.get("/api/v1/batches/sums/guidelines/").data["precedents"] == []


@pytest.mark.parametrize(
    ("text", "expected_excerpt"),
    [
        ("Add 12 and 3456 to it.", "Add 12 and 3456…"),
        ("Find $$x^2 + 10000$$ now.", r"Find \(x^2 + 10000\)…"),
        ("Run\n```python\n1\n```", "Run…"),
        ("Costs $3.", "Costs $3."),
    ],
)
def test_excerpt_does_not_split_number_or_formula(text, expected_excerpt):
    assert build_excerpt(text, 13) == expected_excerpt
