import re
from collections import defaultdict
from pathlib import Path

import pytest
from playwright.sync_api import expect

from annotator.models import Batch, Item
from annotator.taxonomy import SIDES
from review.decisions.models import Claim
from review.models import Decision
from tests.factories import COMPUTING_ERROR, CORRECT, make_vote
from tests.live_server import press_keys, press_keys_and_wait, wait_for_repeat_window


def test_bulk_send_uses_the_typed_search_states_its_size_and_is_undone(site, items, reviewer):
    page = site.open_page(reviewer, "/batches/sums/items/")
    page.get_by_label("Search").fill("1 working")
    page.get_by_label("All that match").check()
    page.get_by_role("button", name="Send to review").click()
    expect(page.get_by_role("heading", name="Send 1 item to review?")).to_be_visible()
    expect(page.locator("#effects")).to_contain_text("Items that leave the gold set")
    assert Item.objects.get(row=1).gold
    page.get_by_role("button", name="Send them").click()
    expect(page.get_by_text("Items sent to review: 1.")).to_be_visible()
    assert list(Item.objects.filter(reason="sent_back").values_list("row", "gold")) == [(1, False)]
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_text("Items restored: 1.")).to_be_visible()
    item = Item.objects.get(row=1)
    assert (item.labels, item.gold, item.decisions.get(standing=True).note) == (COMPUTING_ERROR, True, "Note 1")


def test_decision_can_be_resent_after_a_changed_vote_settles_the_item(site, items, reviewer, annotators):
    page = site.open_page(reviewer, f"/batches/sums/review/?ids={items[5].pk}")
    make_vote(items[5], annotators[0], COMPUTING_ERROR)
    press_keys(page, "t", "t", "Enter")
    expect(page.locator("#problem")).to_contain_text(re.compile("The votes now agree on: .*Computing error"))
    assert Item.objects.get(row=5).basis == "consensus"
    page.locator("#problem button").first.click()
    expect(page.get_by_text("Nothing in this selection")).to_be_visible()
    assert (Item.objects.get(row=5).basis, Item.objects.get(row=5).labels) == ("decision", CORRECT)


def test_confusion_cell_is_reviewed_as_a_queue_and_its_majority_is_accepted(site, items, admin):
    page = site.open_page(admin, "/batches/sums/items/?side=answer&pair=correct,computing_error")
    expect(page.locator(".disputed-text").last).to_contain_text("Working 6")
    page.get_by_role("button", name="Review as a queue").click()
    expect(page.get_by_text("In your queue: 2")).to_be_visible()
    expect(page.locator(".dispute")).to_have_text("The votes differ on: Answer")
    expect(page.locator(".ballots .majority")).to_contain_text("2 of 3")
    press_keys_and_wait(page, "t", "Enter")
    expect(page.get_by_text("In your queue: 1")).to_be_visible()
    page.get_by_role("link", name="Back to the list").click()
    page.get_by_role("button", name="Accept the majority").click()
    expect(page.get_by_role("heading", name="Accept the majority on 1 item?")).to_be_visible()
    page.get_by_role("button", name="Accept the majority").click()
    expect(page.get_by_text("Items settled by their majority: 1.")).to_be_visible()
    verdicts = Item.objects.filter(row__gte=5).order_by("row").values_list("basis", "answer_label")
    assert list(verdicts) == [("decision", "computing_error"), ("majority", "computing_error"), ("", None)]


def test_item_page_decides_and_replaces_a_verdict(site, items, reviewer):
    page = site.open_page(reviewer, items[7].get_absolute_url())
    colours = page.locator(".ballots .badge.bad").evaluate_all("badges => badges.map(b => getComputedStyle(b).color)")
    assert len(set(colours)) == 3
    for key in "45":
        with page.expect_navigation():
            press_keys(page, key, "Enter")
        expect(page.get_by_text("Your decision is stored.")).to_be_visible()
        wait_for_repeat_window(page)
    decisions = Decision.objects.filter(item=items[7]).order_by("pk").values_list("question_label", "standing")
    assert list(decisions) == [("contradictions", False), ("unrealistic", True)]


def test_item_page_has_no_decision_form_for_a_voter(items, reviewer, make_client):
    text = make_client(reviewer).post(f"/items/{items[6].pk}/show-labels/", follow=True).text
    assert "someone else must review it" in text
    assert 'name="save"' not in text


def test_each_letter_key_has_one_meaning():
    meanings = defaultdict(set)
    for label in (label for side in SIDES.values() for label in side.labels):
        meanings[label.key].add(label.name)
    for path in (Path(__file__).parents[3] / "templates").rglob("*.html"):
        pattern = r'data-key="([a-z])[ "].*?{% translate ["\'](.*?)["\'] %}'
        for key, text in re.findall(pattern, path.read_text(), re.DOTALL):
            meanings[key].add(text)
    assert {key: texts for key, texts in meanings.items() if len(texts) > 1} == {
        "b": {"Back", "Back to your last item"},
        "h": {"What the labels mean", "Close"},
        "n": {"Comment", "Note (needed with an error)"},
    }


@pytest.mark.parametrize("path", ["review/", "items/send-to-review/", "items/accept-majority/"])
def test_archived_batch_explains_why_it_cannot_be_reviewed(items, reviewer, make_client, path):
    Batch.objects.update(state="archived")
    response = make_client(reviewer).get(f"/batches/sums/{path}")
    assert response.status_code == 200
    assert "This batch is archived" in response.text
    assert not Claim.objects.exists()
