from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from annotator.batch_settings.actions import update_batch
from mathvet.errors import ConflictError, ForbiddenError
from review.decisions.actions import UNRESOLVED, claim_next_item, decide_item, reopen_item
from review.decisions.models import Claim, Decision
from tests.factories import COMPUTING_ERROR, CORRECT, LOGIC_ERROR, make_batch, make_user, make_vote, make_votes


def make_disputed_batch(annotators, item_count=1):
    batch = make_batch(item_count)
    for item in batch.items:
        make_votes(item, annotators, CORRECT, CORRECT, COMPUTING_ERROR)
    return batch


def test_api_returns_anonymous_votes_and_accepts_decision(annotators, reviewer, make_api_client):
    batch, api = make_disputed_batch(annotators), make_api_client(reviewer)
    served = api.post("/api/v1/batches/sums/review/next/")
    assert [vote_data["answer"] for vote_data in served.json()["votes"]] == ["computing_error", "correct", "correct"]
    assert "annotator" not in served.text
    for _ in range(2):
        response = api.put(
            f"/api/v1/items/{served.json()['id']}/decision/", {"question": "correct", "answer": "logic_error"}
        )
        assert response.status_code == 200
    item = batch.items.get()
    assert (item.basis, item.labels, Decision.objects.count()) == ("decision", LOGIC_ERROR, 1)
    assert api.post("/api/v1/batches/sums/review/next/").status_code == 204


def test_claim_blocks_other_reviewers_until_expiry(annotators, reviewer, admin):
    batch = make_disputed_batch(annotators)
    item = claim_next_item(batch, reviewer)
    assert claim_next_item(batch, admin) is None
    with pytest.raises(ConflictError, match="Another reviewer"):
        decide_item(item, admin, CORRECT)
    Claim.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert claim_next_item(batch, admin) == item


def test_self_review_is_forbidden_unless_enabled(annotators, reviewer):
    batch = make_disputed_batch([*annotators[:2], reviewer])
    assert claim_next_item(batch, reviewer) is None
    with pytest.raises(ForbiddenError):
        decide_item(batch.items.get(), reviewer, CORRECT)
    item = claim_next_item(update_batch(batch, by=None, self_review=True), reviewer)
    with pytest.raises(ConflictError, match="seen"):
        make_vote(item, reviewer, CORRECT)


def test_a_reopened_decision_is_kept_and_the_item_stays_in_review(annotators, reviewer):
    batch = make_disputed_batch(annotators)
    item = batch.items.get()
    decide_item(item, reviewer, UNRESOLVED, "No way to tell")
    assert (batch.items.get().status, batch.items.get().question_label) == ("unresolved", None)
    reopen_item(item, reviewer)
    with pytest.raises(ConflictError):
        make_vote(item, annotators[2], CORRECT)
    item.refresh_from_db()
    assert (item.status, item.reason) == ("review", "sent_back")
    decide_item(claim_next_item(batch, reviewer), reviewer, COMPUTING_ERROR)
    assert list(Decision.objects.order_by("id").values_list("standing", flat=True)) == [False, True]


def test_skipping_claim_returns_another_item(annotators, reviewer):
    batch = make_disputed_batch(annotators, 2)
    first = claim_next_item(batch, reviewer)
    second = claim_next_item(batch, reviewer, after=first)
    assert first != second == claim_next_item(batch, reviewer)


def test_concurrent_reviewers_decide_each_item_once(transactional_db, annotators):
    batch = make_disputed_batch(annotators, 40)

    def decide_all_items(reviewer):
        decided_ids = []
        with closing(connection):
            while item := claim_next_item(batch, reviewer):
                decided_ids.append(decide_item(item, reviewer, CORRECT).item_id)
        return decided_ids

    with ThreadPoolExecutor(8) as pool:
        ids_by_reviewer = list(
            pool.map(decide_all_items, [make_user(f"reviewer-{number}", "reviewer") for number in range(8)])
        )
    assert sorted(pk for reviewer_ids in ids_by_reviewer for pk in reviewer_ids) == sorted(
        batch.items.values_list("pk", flat=True)
    )
