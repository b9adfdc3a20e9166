import pytest
from django.db import transaction

from annotator.guidelines.actions import list_precedents, set_precedent
from annotator.items import lifecycle
from annotator.labelling.serving import serve_next_item
from annotator.labelling.submission import cast_vote, skip_item
from annotator.models import Item, Vote
from annotator.team.actions import set_gold, set_paused, set_votes_aside
from mathvet.errors import ConflictError, ForbiddenError, UserError
from mathvet.jobs.actions import cancel_jobs
from mathvet.models import Event, Job
from review.decisions.actions import UNRESOLVED, decide_item, reopen_item
from review.fixes.drafts import edit_fix, propose_fix, start_fix
from review.fixes.edits import Edit
from review.fixes.funnel import count_funnel_stages
from review.fixes.reviews import accept_fix
from review.models import Fix
from tests.factories import (
    COMPUTING_ERROR,
    CORRECT,
    LOGIC_ERROR,
    add_items,
    build_verdict_fields,
    make_batch,
    make_vote,
    make_votes,
    run_jobs,
)

WRONG_SUM = {"question": "What is 1 + 1?", "answer": r"It is $\boxed{3}$.", "reference_answer": "2"}


def make_item(labels, **fields):
    return make_batch([WRONG_SUM | build_verdict_fields(labels, **fields)]).items.get()


def make_proposal(item, user, answer):
    return propose_fix(edit_fix(start_fix(item, user), user, Edit(answer=answer)), user)


@pytest.mark.parametrize("exclude_user", [set_paused, set_votes_aside])
def test_paused_annotator_cannot_cast_change_or_skip(annotators, admin, make_client, exclude_user):
    batch, user = make_batch(3), annotators[0]
    voted_id = cast_vote(serve_next_item("sums", user).content.pk, user, CORRECT).item_id
    skip_item(skipped_id := serve_next_item("sums", user).content.pk, user, "Later.")
    leased_id = serve_next_item("sums", user).content.pk
    exclude_user(batch, user, True, by=admin)

    for item_id in (voted_id, skipped_id, leased_id):
        with pytest.raises(ForbiddenError, match="paused"):
            cast_vote(item_id, user, LOGIC_ERROR)
    with pytest.raises(ForbiddenError, match="paused"):
        skip_item(leased_id, user, "Later.")
    assert cast_vote(voted_id, user, CORRECT).labels == Vote.objects.get().labels == CORRECT
    previous_item_page = make_client(user).get(f"/items/{voted_id}/vote/").text
    assert "data-locked" in previous_item_page
    assert "is paused" in previous_item_page

    exclude_user(batch, user, False, by=admin)
    assert cast_vote(voted_id, user, LOGIC_ERROR).labels == LOGIC_ERROR


def test_annotator_paused_by_hidden_checks_cannot_correct_them(annotators):
    batch, user = make_batch(1, check_percent=100, checks_before_pause=2), annotators[0]
    add_items(batch, 2, **build_verdict_fields(CORRECT, gold=True))
    item_ids = [cast_vote(serve_next_item("sums", user).content.pk, user, LOGIC_ERROR).item_id for _ in range(2)]
    for item_id in item_ids:
        with pytest.raises(ForbiddenError, match="paused"):
            cast_vote(item_id, user, CORRECT)


@pytest.mark.parametrize("answer", ["", " \n", "\u200b"])
def test_fix_cannot_empty_the_answer(admin, reviewer, answer):
    item = make_item(COMPUTING_ERROR)
    with pytest.raises(UserError, match="answer cannot be blank"):
        make_proposal(item, admin, answer)
    item.fixes.update(state="proposed")  # an earlier release allowed this proposal
    with pytest.raises(UserError, match="answer cannot be blank"):
        accept_fix(item.fixes.get(), reviewer)
    assert Item.objects.count() == 1


def test_fix_that_evidence_contradicts_needs_a_reason_and_then_stands(admin, reviewer):
    fix = make_proposal(make_item(COMPUTING_ERROR), admin, r"It is $\boxed{4}$.")
    run_jobs()
    with pytest.raises(UserError, match=r"Final answer differs.*say why"):
        accept_fix(fix, reviewer, reason=" ")
    accept_fix(fix, reviewer, reason="The reference is wrong.")
    run_jobs()
    assert Item.objects.get(version=1).labels == CORRECT


@pytest.mark.parametrize(("value", "expected_status"), [(4, "review"), (2, "settled")])
def test_fix_accepted_before_its_evidence_is_checked_afterwards(admin, reviewer, value, expected_status):
    fix = make_proposal(make_item(COMPUTING_ERROR), admin, rf"It is $\boxed{{{value}}}$.")
    with pytest.raises(ConflictError, match=r"has not finished.*say why"):
        accept_fix(fix, reviewer)
    accept_fix(fix, reviewer, reason="The worker is offline.")
    run_jobs()
    assert Item.objects.get(version=1).status == expected_status


@pytest.mark.parametrize("prefix", ["", "/api/v1"])
@pytest.mark.parametrize(("value", "expected_state"), [(4, "proposed"), (2, "accepted")])
def test_accept_request_restarts_the_check_and_waits_for_its_evidence(
    admin, reviewer, make_client, make_api_client, monkeypatch, prefix, value, expected_state
):
    fix = make_proposal(make_item(COMPUTING_ERROR), admin, rf"It is $\boxed{{{value}}}$.")
    cancel_jobs(Job.objects.all())
    monkeypatch.setattr("review.fixes.checks.wait_for_job", lambda _job, _timeout_seconds: run_jobs())
    client = make_api_client(reviewer) if prefix else make_client(reviewer)
    response = client.post(f"{prefix}/fixes/{fix.pk}/accept/", {"revision": fix.revision})
    assert Fix.objects.get().state == expected_state
    assert ("The evidence contradicts this fix" in response.text) == (expected_state == "proposed")


@pytest.mark.parametrize("was_contradicted", [False, True])  # an earlier release set the column and kept the verdict
def test_contradicted_imported_verdict_goes_to_review(annotators, reviewer, run_command, make_client, was_contradicted):
    item = make_item(CORRECT, gold=True, contradicted=was_contradicted)
    [faulty_item] = add_items(item.batch, [WRONG_SUM], **build_verdict_fields(COMPUTING_ERROR))
    run_command("evidence", "--batch", "sums")
    make_votes(item, annotators, CORRECT)
    assert (item.status, item.reason, item.labels, item.gold) == ("review", "evidence", lifecycle.NO_VERDICT, False)
    assert Item.objects.get(pk=faulty_item.pk).labels == COMPUTING_ERROR
    assert count_funnel_stages(item.batch)["clean"] == 0
    assert "The imported verdict says correct" in make_client(reviewer).get("/batches/sums/review/").text

    decide_item(item, reviewer, CORRECT)
    run_command("evidence", "--batch", "sums", "--again")
    item.refresh_from_db()
    assert (item.basis, item.labels, item.gold) == ("decision", CORRECT, True)


def test_imported_verdict_returns_when_the_evidence_is_withdrawn(db):
    item = make_item(CORRECT, precedent=True)
    for is_contradicted in (True, False):
        with transaction.atomic():
            assert lifecycle.apply_evidence({item.pk: is_contradicted}) == [item.pk]
    item.refresh_from_db()
    assert (item.status, item.basis, item.labels, item.precedent) == ("settled", "import", CORRECT, True)
    assert list(Event.objects.order_by("id").values_list("summary", flat=True)) == [
        "Evidence contradicted a verdict",
        "Evidence no longer contradicts a verdict",
        "Pinned a precedent",
    ]


@pytest.mark.parametrize(("column", "mark_item"), [("precedent", set_precedent), ("gold", set_gold)])
@pytest.mark.parametrize("labels", [COMPUTING_ERROR, LOGIC_ERROR, UNRESOLVED])
def test_only_a_confirming_decision_keeps_precedent_and_gold(annotators, reviewer, column, mark_item, labels):
    item = make_batch(1).items.get()
    make_votes(item, annotators, CORRECT, CORRECT, COMPUTING_ERROR)
    decide_item(item, reviewer, COMPUTING_ERROR)
    mark_item(item, True, by=reviewer)
    reopen_item(item, reviewer)
    assert list_precedents(item.batch, reviewer) == []
    decide_item(item, reviewer, labels, "A better note.")
    assert getattr(Item.objects.get(), column) == (labels == COMPUTING_ERROR)


def test_get_on_the_editor_creates_no_draft_and_keeps_the_vote(reviewer, make_client):
    item, client = make_batch(1).items.get(), make_client(reviewer)
    url = f"/items/{item.pk}/fix/"
    assert "Start a fix" in client.get(url).text
    assert not Fix.objects.exists()
    assert make_vote(item, reviewer, CORRECT).kind == "first"
    assert client.post(url).url == client.get(url).url == Fix.objects.get().get_absolute_url()
