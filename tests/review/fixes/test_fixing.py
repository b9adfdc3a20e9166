import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotator.items.counts import count_batch
from annotator.labelling.serving import serve_next_item
from annotator.models import Disclosure
from mathvet.errors import ConflictError, ForbiddenError, UserError
from review.fixes import diffs
from review.fixes.checks import start_checks
from review.fixes.drafts import edit_fix, propose_fix, resume_fix, start_fix
from review.fixes.edits import Edit
from review.fixes.funnel import count_funnel_stages
from review.fixes.queue import claim_next_item
from review.fixes.reviews import accept_fix, drop_item, revert_fix
from review.fixes.versions import get_current_version
from review.reports.agreement.six_views import count_vote_patterns
from sandbox.verifiers.repair import parse_expected_answer
from sandbox.verifiers.tasks.actions import get_item_task
from tests.factories import CONTRADICTION, CORRECT, add_items, build_verdict_fields, make_batch, run_jobs
from tests.sandbox.task_batches import make_task_batch
from tests.sandbox.task_factories import make_v1_task, make_v2_task


def make_proposed_fix(item, user, **edit):
    return propose_fix(edit_fix(start_fix(item, user), user, Edit(**edit)), user)


def test_api_supports_fix_lifecycle_from_queue_to_revert(faulty_item, annotators, reviewer, make_api_client):
    author_api, reviewer_api = make_api_client(annotators[0]), make_api_client(reviewer)
    before = count_vote_patterns(count_batch(faulty_item.batch))
    url = f"/api/v1/fixes/{author_api.post('/api/v1/batches/sums/fixes/next/').data['id']}/"
    assert "Nothing is changed" in author_api.post(url + "propose/").data["detail"]
    author_api.patch(url, {"answer": "It is 43."})
    author_api.post(url + "propose/")
    assert reviewer_api.post(url + "send-back/", {"comment": "Still off."}).data["state"] == "sent_back"
    assert author_api.patch(url, {"answer": "It is 42.", "revision": 0}).status_code == 409
    author_api.patch(url, {"answer": "It is 42.", "revision": 1})
    author_api.post(url + "propose/")
    assert [fix["row"] for fix in reviewer_api.get("/api/v1/batches/sums/fixes/").data["fixes"]] == [0]
    assert reviewer_api.post(url + "accept/", {"revision": 1}).status_code == 409
    assert reviewer_api.post(url + "accept/", {"revision": 2}).data["state"] == "accepted"

    fixed = get_current_version(faulty_item)
    assert (fixed.version, fixed.content.answer, fixed.labels, fixed.votes.count()) == (1, "It is 42.", CORRECT, 0)
    assert (faulty_item.content.answer, faulty_item.votes.count()) == ("It is 41.", 3)
    assert count_vote_patterns(count_batch(faulty_item.batch)) == before
    stages = {"imported": 1, "labelled": 1, "disputed": 0, "faulty": 1, "fixed": 1, "dropped": 0, "clean": 1}
    assert reviewer_api.get("/api/v1/batches/sums/funnel/").data == stages

    reviewer_api.post(url + "revert/")
    assert get_current_version(faulty_item) == faulty_item
    assert count_funnel_stages(faulty_item.batch) == stages | {"fixed": 0, "clean": 0}


def test_an_author_cannot_accept_their_own_fix_by_default(faulty_item, reviewer):
    fix = make_proposed_fix(faulty_item, reviewer, answer="It is 42.")
    with pytest.raises(ForbiddenError):
        accept_fix(fix, reviewer)
    fix.item.batch.self_review = True
    assert accept_fix(fix, reviewer).state == "accepted"


def test_fixed_question_opens_answer_for_votes_by_other_users(annotators, reviewer):
    batch = make_batch(0)
    [item] = add_items(batch, 1, **build_verdict_fields(CONTRADICTION))
    accept_fix(make_proposed_fix(item, annotators[0], question="What is $2 + 1$?"), reviewer)
    assert serve_next_item("sums", annotators[0]).content is None
    assert serve_next_item("sums", annotators[1]).content.question == "What is $2 + 1$?"
    assert count_funnel_stages(batch)["clean"] == 0


def test_concurrent_fixes_do_not_overwrite_each_other(faulty_item, reviewer, admin):
    first, second = (
        make_proposed_fix(faulty_item, reviewer, answer="It is 42."),
        make_proposed_fix(faulty_item, admin, answer="Forty-two."),
    )
    accept_fix(first, admin)
    with pytest.raises(ConflictError, match="changed while"):
        accept_fix(second, reviewer)
    second.refresh_from_db()
    resumed_fix = resume_fix(second, admin)
    assert (resumed_fix.original_text.answer, resumed_fix.fixed_text.answer) == ("It is 42.", "Forty-two.")


def test_queue_assigns_each_item_to_one_user_and_filters_by_type(faulty_item, annotators):
    [other] = add_items(faulty_item.batch, 1, **build_verdict_fields(CONTRADICTION))
    assert claim_next_item(faulty_item.batch, annotators[0], "question.contradictions").item == other
    assert claim_next_item(faulty_item.batch, annotators[1]).item == faulty_item
    assert claim_next_item(faulty_item.batch, annotators[2]) is None


def test_an_annotator_cannot_open_an_item_that_they_could_vote_on(faulty_item, annotators, make_client):
    client = make_client(annotators[0])
    assert client.get(f"/items/{faulty_item.pk}/fix/").status_code == 403
    assert "6 × 7" not in client.get("/batches/sums/fixes/").text


def test_a_drop_needs_a_reason_and_can_be_undone(faulty_item, reviewer):
    with pytest.raises(UserError, match="Say why"):
        drop_item(faulty_item, reviewer, " ")
    fix = drop_item(faulty_item, reviewer, "Too easy.")
    assert count_funnel_stages(faulty_item.batch)["dropped"] == 1
    revert_fix(fix, reviewer)
    assert count_funnel_stages(faulty_item.batch)["dropped"] == 0


def test_task_fix_requires_audit_of_current_files(reviewer, admin):
    _batch, [task] = make_task_batch({"sum": make_v2_task("42")})
    fix = make_proposed_fix(task.item, admin, files={"README": "Read me."})
    with pytest.raises(ConflictError, match="not been audited"):
        accept_fix(fix, reviewer)
    run_jobs()
    fix = edit_fix(fix, admin, Edit(files={"README": "Read me again."}))
    propose_fix(fix, admin)
    with pytest.raises(ConflictError, match="not been audited"):
        accept_fix(fix, reviewer)
    run_jobs()
    with pytest.raises(UserError, match="still has findings: Spoofable"):
        accept_fix(fix, reviewer)
    accept_fix(fix, reviewer, reason="Only the notes change.")
    assert get_item_task(task.item).current.files["README"] == b"Read me again."
    revert_fix(fix, reviewer)
    assert not get_item_task(task.item).changed


def test_question_and_answer_edits_propagate_to_task(admin):
    _batch, [task] = make_task_batch({"sum": make_v1_task("42")})
    fix = edit_fix(
        start_fix(task.item, admin), admin, Edit(question="What is 1/2?", reference_answer=r'\frac{1}{2} "$x')
    )
    assert (fix.files["instruction.md"], parse_expected_answer(fix.files)) == (b"What is 1/2?", r'\frac{1}{2} "$x')
    start_checks(fix, admin)
    run_jobs()
    assert fix.bundle.audits.get().is_sound


def test_resuming_fix_applies_question_edit_once(admin, reviewer):
    _batch, [task] = make_task_batch({"sum": make_v1_task("42")})
    extended_question = task.item.content.question + "It is even."
    resumed_fix = resume_fix(edit_fix(start_fix(task.item, admin), admin, Edit(question=extended_question)), reviewer)
    assert resumed_fix.files["instruction.md"].decode() == extended_question


def test_fixed_gold_item_is_not_served_as_check(annotators, reviewer, admin):
    batch = make_batch(1, qualification_size=1)
    [gold] = add_items(batch, 1, **build_verdict_fields(CONTRADICTION, gold=True))
    accept_fix(make_proposed_fix(gold, admin, question="Better."), reviewer)
    with pytest.raises(ConflictError, match="too few gold"):
        serve_next_item("sums", annotators[0])


def test_viewing_proposals_revokes_reviewer_voting(faulty_item, admin, reviewer, make_client):
    make_proposed_fix(faulty_item, admin, answer="It is 42.")
    make_client(reviewer).get("/batches/sums/fixes/?show=proposed")
    assert Disclosure.objects.get(user=reviewer).row == faulty_item.row


def test_browser_normalization_is_not_recorded_as_edit(admin, make_client):
    [item] = add_items(make_batch(0), [{"question": "a\r\nb\0", "answer": "c"}], **build_verdict_fields(CONTRADICTION))
    fix = start_fix(item, admin)
    make_client(admin).post(f"/fixes/{fix.pk}/save/", {"revision": 0, "question": "a\nb\ufffd", "answer": "d"})
    fix.refresh_from_db()
    assert fix.changed_fields == ["answer"]


@pytest.mark.no_database
@given(st.text("ab 1.\\\n", max_size=20), st.text("ab 1.\\\n", max_size=20))
def test_word_diff_reconstructs_both_texts(before, after):
    segments = diffs.diff_words(before, after)
    assert "".join(text for kind, text in segments if kind != "added") == before
    assert "".join(text for kind, text in segments if kind != "removed") == after


@pytest.mark.no_database
def test_diff_marks_entire_numbers_and_elides_distant_context():
    segments = diffs.diff_words("word " * 100 + "is 2.75.", "word " * 100 + "is 2.5.")
    assert [segment for segment in segments if segment.text and segment.kind != "same"] == [
        ("gap", " … "),
        ("removed", "2.75"),
        ("added", "2.5"),
    ]
