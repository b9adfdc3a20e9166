"""A team with too few voters can still finish a batch, and the labelling page links to the way."""

import html
import re

import pytest

from annotator.items.counts import count_batch
from annotator.labelling.serving import count_servable_items, serve_next_item
from annotator.labelling.submission import cast_vote
from annotator.labelling.visibility import BatchRows, reveal_labels
from review.fixes.drafts import edit_fix, propose_fix, start_fix
from review.fixes.edits import Edit
from review.fixes.funnel import count_funnel_stages
from review.fixes.reviews import accept_fix
from tests.factories import CONTRADICTION, CORRECT, make_batch, make_vote, make_votes


def fix_question(item, author, reviewer):
    draft = edit_fix(start_fix(item, author), author, Edit(question="What is $2 + 2$?"))
    return accept_fix(propose_fix(draft, author), reviewer).result


def decide_from_labelling_page(client):
    """Follow the link on the empty labelling page, and decide the item that it serves as correct."""
    page = client.get("/batches/sums/label/").text
    assert "Items that still need votes: 1." in page
    queue_url = html.unescape(re.search(r'href="([^"]*)">Decide them without more votes', page)[1])
    review_page = client.get(queue_url).text
    decision_url = html.unescape(re.search(r'hx-post="(/items/\d+/decide/[^"]*)"', review_page)[1])
    revision = re.search(r'name="revision" value="([^"]*)"', review_page)[1]
    response = client.post(decision_url, {"question": "correct", "answer": "correct", "revision": revision})
    assert response.status_code == 200


def test_three_users_finish_a_fixed_row_that_only_one_can_vote_on(annotators, reviewer, admin, make_client):
    batch = make_batch(1)
    item = batch.items.get()
    make_votes(item, [annotators[0], reviewer, admin], CONTRADICTION)
    fix_question(item, reviewer, admin)
    reveal_labels(admin, [item])
    cast_vote(serve_next_item("sums", annotators[0]).content.pk, annotators[0], CORRECT)
    assert "still need votes" not in make_client(annotators[0]).get("/batches/sums/label/").text
    decide_from_labelling_page(make_client(admin))
    assert count_funnel_stages(batch)["clean"] == 1


def test_one_user_finishes_a_batch_after_exporting_it(admin, make_client):
    batch = make_batch(1, raters=1)
    reveal_labels(admin, BatchRows(batch, range(1)))
    decide_from_labelling_page(make_client(admin))
    assert count_funnel_stages(batch)["clean"] == 1


@pytest.mark.parametrize("self_review", [False, True])
def test_export_leaves_vote_on_later_version_only_with_self_review(admin, reviewer, self_review):
    batch = make_batch(2, raters=1, self_review=self_review)
    items = list(batch.items.order_by("row"))
    for item in items:
        make_vote(item, admin, CONTRADICTION)
    fix_question(items[0], reviewer, admin)
    reveal_labels(admin, BatchRows(batch, range(2)))
    later_version = fix_question(items[1], reviewer, admin)
    assert count_servable_items(admin, count_batch(batch)) == int(self_review)
    if self_review:
        assert cast_vote(serve_next_item("sums", admin).content.pk, admin, CORRECT).item == later_version
    assert serve_next_item("sums", admin).content is None
    assert count_servable_items(admin, count_batch(batch)) == 0
