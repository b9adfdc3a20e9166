"""Test that labels do not leak indirectly to a user who can still vote on the item."""

import pytest

from annotator.batch_settings.actions import update_batch
from annotator.guidelines.actions import set_precedent
from annotator.labelling.serving import serve_next_item
from annotator.team.actions import set_gold
from mathvet.errors import ConflictError
from review.decisions.actions import decide_item
from review.fixes.drafts import edit_fix, propose_fix, start_fix
from review.fixes.edits import Edit
from review.fixes.reviews import accept_fix, drop_item, revert_fix
from tests.factories import COMPUTING_ERROR, CORRECT, LOGIC_ERROR, make_batch, make_user, make_vote, make_votes


@pytest.mark.parametrize("escalate_to", [0, 5])
def test_progress_does_not_reveal_agreement_to_annotator(annotators, make_api_client, make_client, escalate_to):
    item, last_annotator, responses = make_batch(2, escalate_to=escalate_to).items.earliest("row"), annotators[2], set()
    make_votes(item, annotators[:2], COMPUTING_ERROR)
    for labels in (CORRECT, COMPUTING_ERROR):
        make_vote(item, last_annotator, labels)
        pages = (make_client(last_annotator).get(f"/batches/sums/{page}/").text for page in ("label/progress", "work"))
        responses.add((make_api_client(last_annotator).get("/api/v1/batches/sums/progress/").text, *pages))
    assert len(responses) == 1


def test_votes_on_fixed_item_are_hidden_from_annotators_of_next_version(annotators, reviewer, admin, make_api_client):
    item = make_batch(1).items.get()
    make_votes(item, annotators[:2], CORRECT, COMPUTING_ERROR)
    draft = edit_fix(start_fix(item, reviewer), reviewer, Edit(reference_answer="1"))
    accept_fix(propose_fix(draft, reviewer), admin, reason="Checked by hand.")
    assert make_api_client(annotators[2]).get(f"/api/v1/items/{item.pk}/").status_code == 404
    assert "computing_error" not in make_api_client(annotators[0]).get(f"/api/v1/items/{item.pk}/").text


@pytest.mark.parametrize("path", ["/items/{}/", "/batches/sums/fixes/", "/batches/sums/guidelines/"])
def test_gold_item_is_not_served_to_user_who_saw_its_verdict(annotators, reviewer, make_client, path):
    batch, reader = make_batch(1), make_user("reader")
    item = batch.items.get()
    make_votes(item, annotators, CORRECT, COMPUTING_ERROR, LOGIC_ERROR)
    decide_item(item, reviewer, COMPUTING_ERROR)
    set_precedent(item, True, by=reviewer)
    assert make_client(reader).get(path.format(item.pk)).status_code == 200
    set_precedent(item, False, by=reviewer)
    set_gold(item, True, by=reviewer)
    update_batch(batch, by=None, qualification_size=1)
    assert serve_next_item("sums", make_user("newcomer")).content.pk == item.pk
    with pytest.raises(ConflictError, match="too few gold"):
        serve_next_item("sums", reader)


def test_history_redacts_open_items_and_revokes_voting_on_dropped_items(annotators, reviewer, admin, make_api_client):
    item = make_batch(1).items.get()
    make_vote(item, annotators[0], COMPUTING_ERROR)
    assert "computing_error" not in make_api_client(admin).get("/api/v1/history/").text
    drop = drop_item(item, reviewer, "A duplicate.")
    assert "computing_error" in make_api_client(admin).get("/api/v1/history/").text
    revert_fix(drop, reviewer)
    assert serve_next_item("sums", admin).content is None


@pytest.mark.parametrize("path", ["count/", ""])
@pytest.mark.parametrize("label", ["computing_error", "logic_error"])  # a match, and an elimination
def test_search_that_tests_the_verdict_of_one_item_forfeits_its_vote(annotators, reviewer, make_client, path, label):
    items = list(make_batch(2).items.order_by("row"))
    for item in items:
        make_votes(item, [*annotators[:2], reviewer], COMPUTING_ERROR)
    response = make_client(reviewer).get(f"/batches/sums/items/{path}", {"answer_label": label, "q": "#0"})
    assert response.status_code == 200
    with pytest.raises(ConflictError, match="seen this item's labels"):
        make_vote(items[0], reviewer, CORRECT)
    assert make_vote(items[1], reviewer, CORRECT).labels == CORRECT


def test_annotator_cannot_narrow_count_to_one_item(annotators, make_client):
    make_votes(make_batch(2).items.earliest("row"), annotators, COMPUTING_ERROR)
    client = make_client(annotators[0])
    for row in ("#0", "#1"):
        assert "0 items" in client.get("/batches/sums/items/count/", {"answer_label": "computing_error", "q": row}).text
