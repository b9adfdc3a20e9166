import pytest

from annotator.labelling.serving import serve_next_item
from annotator.labelling.submission import cast_vote, skip_item
from annotator.labelling.visibility import reveal_labels
from annotator.models import Item, Vote
from annotator.taxonomy import Labels
from mathvet.errors import ConflictError, ForbiddenError, UserError
from mathvet.models import Event
from review.decisions.actions import decide_item
from tests.factories import COMPUTING_ERROR, CONTRADICTION, CORRECT, LOGIC_ERROR, make_batch, make_vote, make_votes


@pytest.fixture
def item(db):
    return make_batch(1).items.get()


def test_unanimous_votes_become_verdict(item, annotators):
    make_votes(item, annotators, COMPUTING_ERROR)
    assert (item.status, item.basis, item.labels) == ("settled", "consensus", COMPUTING_ERROR)


def test_majority_without_unanimity_goes_to_review(item, annotators):
    make_votes(item, annotators, CORRECT, CORRECT, COMPUTING_ERROR)
    assert (item.status, item.reason, item.labels) == ("review", "disagreement", Labels(None))


@pytest.mark.parametrize(
    ("require_step", "steps", "status", "verdict_step"),
    [(False, (1, 2, 2), "settled", None), (False, (2, None, 2), "settled", 2), (True, (1, 2, 2), "review", None)],
)
def test_steps_must_agree_only_where_they_are_required(annotators, require_step, steps, status, verdict_step):
    item = make_batch(1, require_step=require_step).items.get()
    make_votes(item, annotators, *(LOGIC_ERROR._replace(wrong_step=step) for step in steps))
    assert (item.status, item.wrong_step) == (status, verdict_step)


def test_step_label_freezes_steps(item, annotators):
    make_vote(item, annotators[0], LOGIC_ERROR._replace(wrong_step=2))
    assert Item.objects.get().content.fixed_steps == ["Add one to $0$.", "That is $1$."]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (Labels("logic_error"), "question needs a label"),
        (Labels("correct"), "answer needs a label"),
        (Labels("unrealistic", "correct"), "judged only if"),
        (Labels("correct", "correct", 1), "Only a wrong answer"),
        (Labels("correct", "logic_error", 3), "from 1 to 2"),
        (Labels("correct", "logic_error", 0), "from 1 to 2"),
        (Labels("correct", "logic_error"), "needs the first wrong step"),
        (Labels("correct", "logic_error", 1), "needs a note"),
    ],
)
def test_invalid_labels_are_rejected(annotators, labels, message):
    item = make_batch(1, require_step=True, require_note=True).items.get()
    with pytest.raises(UserError, match=message):
        make_vote(item, annotators[0], labels)
    assert not Vote.objects.exists()


def test_vote_requires_served_item(item, annotators):
    with pytest.raises(ForbiddenError, match="served"):
        cast_vote(item.pk, annotators[0], CORRECT)


def test_duplicate_vote_is_stored_once_and_changes_are_logged(item, annotators):
    for labels in (CORRECT, CORRECT, CONTRADICTION):
        make_vote(item, annotators[0], labels, "nul \0 inside")
    assert [(stored_vote.labels, stored_vote.note) for stored_vote in Vote.objects.all()] == [
        (CONTRADICTION, "nul \0 inside")
    ]
    assert [event.details["question"] for event in Event.objects.order_by("id")] == ["correct", "contradictions"]


def test_changed_vote_updates_verdict_until_decision(item, annotators, reviewer):
    make_votes(item, annotators, CORRECT)
    make_vote(item, annotators[0], LOGIC_ERROR)
    assert (item.status, item.question_label) == ("review", None)
    decide_item(item, reviewer, CORRECT)
    with pytest.raises(ConflictError, match="decided"):
        make_vote(item, annotators[0], CORRECT)
    assert make_vote(item, annotators[0], LOGIC_ERROR).labels == LOGIC_ERROR  # a resend is still acknowledged


def test_viewing_labels_revokes_voting(item, reviewer):
    serve_next_item("sums", reviewer)
    reveal_labels(reviewer, [item])
    with pytest.raises(ConflictError, match="seen"):
        cast_vote(item.pk, reviewer, CORRECT)
    assert serve_next_item("sums", reviewer).content is None


def test_skip_requires_reason_and_is_reversible(item, annotators):
    serve_next_item("sums", annotators[0])
    with pytest.raises(UserError, match="why"):
        skip_item(item.pk, annotators[0], " ")
    skip_item(item.pk, annotators[0], "Too long")
    assert cast_vote(item.pk, annotators[0], CORRECT).kind == "first"


def test_the_api_stores_a_vote_and_serves_the_next_in_12_queries(
    annotators, make_api_client, django_assert_max_num_queries
):
    make_batch([{"question": "007", "answer": "1.50"}] * 2)
    api = make_api_client(annotators[0])
    served = api.post("/api/v1/batches/sums/next/").json()
    assert served == {
        "id": served["id"],
        "question": "007",
        "answer": "1.50",
        "reference_answer": None,
        "steps": ["1.50"],
    }
    with django_assert_max_num_queries(16) as queries:
        vote_response = api.put(f"/api/v1/items/{served['id']}/vote/", {"question": "correct", "answer": "logic_error"})
        next_response = api.post("/api/v1/batches/sums/next/")
    assert (vote_response.status_code, next_response.status_code) == (200, 200)
    assert len([query for query in queries.captured_queries if "SAVEPOINT" not in query["sql"]]) <= 12
    error_response = api.put(f"/api/v1/items/{served['id']}/vote/", {"question": "fine"})
    assert (error_response.status_code, error_response.json()["detail"]) == (
        400,
        'question: "fine" is not a valid choice.',
    )
