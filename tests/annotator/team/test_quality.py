"""Qualification, hidden checks, escalation and spot checks, with simulated annotators."""

import random

import pytest

from annotator.items.counts import count_batch
from annotator.labelling.serving import serve_next_item
from annotator.labelling.submission import cast_vote
from annotator.models import Item, Member, Vote
from annotator.team.actions import set_paused, set_votes_aside
from mathvet.errors import ForbiddenError
from review.decisions.actions import decide_item
from review.reports.agreement.six_views import compute_batch_agreement
from review.reports.overview.overturn_rates import compute_overturn_rates
from tests.factories import (
    COMPUTING_ERROR,
    CONTRADICTION,
    CORRECT,
    LOGIC_ERROR,
    add_items,
    build_verdict_fields,
    make_batch,
    make_user,
    make_vote,
    make_votes,
    run_jobs,
)

LABEL_CHOICES = [CORRECT, COMPUTING_ERROR, LOGIC_ERROR, CONTRADICTION]


def make_batch_with_gold(rows, gold_count, **settings):
    batch = make_batch(rows, **settings)
    for _ in range(gold_count):
        add_items(batch, 1, **build_verdict_fields(LABEL_CHOICES[batch.size % 4], gold=True))
    return batch


def label_next_item(user, accuracy):
    """Vote on the next item, with the true labels (derived from its row) at probability `accuracy`, else at random.

    Return False if no item is available to `user`.
    """
    try:
        content = serve_next_item("sums", user).content
    except ForbiddenError:
        return False
    if content:
        true_labels = LABEL_CHOICES[Item.objects.get(pk=content.pk).row % 4]
        cast_vote(content.pk, user, true_labels if random.random() < accuracy else random.choice(LABEL_CHOICES))
    return bool(content)


def compute_kappa(batch):
    return compute_batch_agreement(count_batch(batch))["answer"].kappa


def test_inaccurate_annotator_is_paused_and_excluding_votes_restores_kappa(annotators, admin, make_client):
    random.seed(6)
    batch, inaccurate_user = make_batch_with_gold(120, 30, check_percent=12), make_user("careless")
    accuracy_by_user = dict.fromkeys(annotators, 0.97) | {inaccurate_user: 0.1}
    while sum(label_next_item(user, accuracy) for user, accuracy in accuracy_by_user.items()):
        pass
    assert [member.user for member in batch.members.filter(paused=True)] == [inaccurate_user]
    assert "careless is paused" in make_client(admin).get("/").text
    assert count_batch(batch).votes == 3 * 120 < batch.votes.count()
    degraded_kappa, excluded_vote_count = compute_kappa(batch), inaccurate_user.votes.filter(kind="first").count()

    set_votes_aside(batch, inaccurate_user, True, by=admin)
    run_jobs()
    assert count_batch(batch).open == excluded_vote_count > 0
    assert degraded_kappa + 0.05 < compute_kappa(batch) > 0.9
    set_votes_aside(batch, inaccurate_user, False, by=admin)
    run_jobs()
    assert (count_batch(batch).open, compute_kappa(batch)) == (0, degraded_kappa)

    set_votes_aside(batch, inaccurate_user, True, by=admin)
    run_jobs()
    while sum(label_next_item(user, 0.97) for user in annotators):
        pass
    assert count_batch(batch).open == 0
    assert compute_kappa(batch) > 0.9


def test_gold_check_is_indistinguishable_from_regular_item(annotators, make_api_client):
    random.seed(1)
    make_batch_with_gold(8, 8, check_percent=50)
    api, response_signatures = make_api_client(annotators[0]), set()
    while (served := api.post("/api/v1/batches/sums/next/")).status_code == 200:
        stored = api.put(f"/api/v1/items/{served.data['id']}/vote/", {"question": "unrealistic"})
        page = api.get(f"/api/v1/items/{served.data['id']}/").data
        response_signatures.add((tuple(served.data), stored.content, page["verdict"], page["votes"]))
    assert set(Vote.objects.values_list("kind", flat=True)) == {"first", "check"}
    assert len(response_signatures) == 1


def test_qualification_is_served_first_and_can_be_retaken(annotators, admin):
    batch, user = make_batch_with_gold(2, 8, qualification_size=3), annotators[0]
    for _ in range(3):
        cast_vote(serve_next_item("sums", user).content.pk, user, CONTRADICTION._replace(question="unrealistic"))
    with pytest.raises(ForbiddenError, match="pass mark"):
        serve_next_item("sums", user)
    set_paused(batch, user, False, by=admin)
    while label_next_item(user, 1):
        pass
    assert Member.objects.get().qualification == "passed"
    assert list(user.votes.order_by("pk").values_list("kind", flat=True)) == ["qualification"] * 6 + ["first"] * 2


@pytest.mark.parametrize(
    ("escalation_labels", "status"),
    [([CORRECT], "settled"), ([LOGIC_ERROR, LOGIC_ERROR], "settled"), ([COMPUTING_ERROR] * 2, "review")],
)
def test_disagreement_gets_escalation_votes_excluded_from_kappa(annotators, escalation_labels, status):
    item = make_batch(1, escalate_to=5).items.get()
    make_votes(item, annotators, CORRECT, CORRECT, LOGIC_ERROR)
    for number, labels in enumerate(escalation_labels):
        assert item.status == "open"
        assert make_vote(item, make_user(f"extra-{number}"), labels).kind == "escalation"
    assert (item.status, count_batch(item.batch).votes) == (status, 3)


def test_spot_checks_report_overturn_rate(annotators, reviewer):
    random.seed(2)
    batch = make_batch(40, spot_check_percent=25)
    for item in batch.items:
        make_votes(item, annotators, CORRECT)
    sampled_items = list(batch.items.filter(reason="spot_check"))
    assert 4 <= len(sampled_items) <= 18
    for item in sampled_items:
        decide_item(item, reviewer, LOGIC_ERROR if item is sampled_items[0] else CORRECT)
    [overturn_rate] = compute_overturn_rates(count_batch(batch))
    assert (overturn_rate.overturned, overturn_rate.total) == (1, len(sampled_items))
    assert overturn_rate.rate.low < 1 / len(sampled_items) < overturn_rate.rate.high
