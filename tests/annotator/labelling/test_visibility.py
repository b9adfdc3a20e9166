"""Request every URL as each role, and check that a user who received a label can no longer vote on its row.

Each label of row N carries a canary: notes, source labels and model replies contain "canary-KIND-N-", and votes and
verdicts name the step FIRST_CANARY_STEP + N.
"""

import json
import re
from collections import defaultdict

import pytest
from django.db import transaction
from django.urls import reverse

from annotator.batch_settings.actions import update_batch
from annotator.guidelines.actions import set_precedent
from annotator.labelling.serving import serve_next_item
from annotator.labelling.visibility import Access, BatchRows, reveal_labels
from annotator.models import BatchDisclosure, Content, Disclosure
from benchmarks.routes import list_routes
from mathvet.errors import ConflictError, ForbiddenError
from review.decisions.actions import decide_item
from review.exports.actions import download_export, start_export
from review.fixes.drafts import edit_fix, propose_fix, start_fix
from review.fixes.edits import Edit
from review.fixes.reviews import accept_fix, drop_item
from review.models import Reply, Run
from tests.factories import (
    COMPUTING_ERROR,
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

FIRST_CANARY_STEP = 11
ROW_NAMES = ["untouched", "open", "consensus", "disputed", "own", "precedent", "fixed", "proposed", "dropped", "gold"]
QUERY_STRINGS = {
    "items": ["labels=1", "status=settled", "status=fixed", "answer_label=computing_error", "disagreement=1", "q=What"],
    "fixes": ["show=proposed", "show=accepted", "type=answer.computing_error"],
    "model-run": ["verdict=error", "predicted=error"],
}


def build_canary_labels(row, labels=COMPUTING_ERROR):
    return labels._replace(wrong_step=FIRST_CANARY_STEP + row)


def find_canaries(text):
    """Return the (kind, row) of each canary in `text`."""
    steps = re.findall(r'(?:class="badge">Step |"wrong_step": ?)(\d+)', text)
    notes = re.findall(r"canary-(\w+)-(\d+)-", text)
    return {("label", int(step) - FIRST_CANARY_STEP) for step in steps} | {(kind, int(row)) for kind, row in notes}


def propose_question_fix(item, author):
    return propose_fix(edit_fix(start_fix(item, author), author, Edit(question="What is $2 + 2$?")), author)


def create_canary_batch(user):
    """Create one row for each of ROW_NAMES. Return the batch and the URL arguments that are common to all rows."""
    voters, decider, admin = [make_user("a"), make_user("b")], make_user("c", "reviewer"), make_user("d", "admin")
    text = {"question": "What is $1 + 1$?", "answer": "Two.", "fixed_steps": ["Two."] * 25}
    batch = make_batch([text] * (len(ROW_NAMES) - 1), raters=2, show_evidence=True)
    add_items(batch, [text], **build_verdict_fields(build_canary_labels(batch.size), gold=True))
    items = dict(zip(ROW_NAMES, batch.items.order_by("row"), strict=True))
    for name, item in items.items():
        Content.objects.filter(pk=item.pk).update(source=json.dumps({"label": f"canary-source-{item.row}-"}))
        labels, note = build_canary_labels(item.row), f"canary-vote-{item.row}-"
        if name not in ("untouched", "gold"):
            make_vote(item, voters[0], labels, note)
        if name == "consensus":
            make_vote(item, voters[1], labels, note)
        elif name in ("disputed", "precedent", "fixed", "proposed"):
            make_vote(item, voters[1], build_canary_labels(item.row, LOGIC_ERROR), note)
        if name in ("precedent", "fixed", "proposed"):
            decide_item(item, decider, labels, f"canary-decision-{item.row}-")
            item.refresh_from_db()
    make_vote(items["own"], user, CORRECT)
    set_precedent(items["precedent"], True, by=decider)
    accept_fix(propose_question_fix(items["fixed"], decider), admin)
    propose_question_fix(items["proposed"], decider)
    drop_item(items["dropped"], decider, "A duplicate.")
    run = Run(batch=batch, task_name="answer_detection", model_name="judge", listed=True)
    run.set_predictions(dict.fromkeys(range(batch.size), "error"))
    run.save()
    Reply.objects.bulk_create(Reply(run=run, row=row, text=f"canary-reply-{row}-") for row in range(batch.size))
    export = start_export([batch], "jsonl", by=admin)
    run_jobs()
    return batch, {"name": batch.name, "run_id": run.pk, "export_id": export.pk, "job_id": export.job_id}


def list_paths(route, batch, common_arguments, user):
    argument_sets = [{"item_id": item.pk} for item in batch.items] + [{"fix_id": fix.pk} for fix in batch.fixes.all()]
    argument_sets += [{"user_id": user.pk}, {"user_id": batch.votes.earliest("pk").annotator_id}]
    paths = {route.build_path(defaultdict(int, common_arguments | arguments)) for arguments in argument_sets}
    query_strings = QUERY_STRINGS.get(route.name.removeprefix("api-"), [])
    return sorted(paths | {f"{path}?{query_string}" for path in paths for query_string in query_strings})


def can_vote(item, user):
    """Return whether `user` could vote on `item` if it were served, which a reopening or a revert can bring about."""
    try:
        make_vote(item, user, LOGIC_ERROR)
    except ConflictError:
        return False
    return True


@pytest.mark.parametrize(
    ("role", "expected_kinds"),
    [
        ("annotator", {"label", "vote", "decision"}),
        ("reviewer", {"label", "vote", "decision", "source", "reply"}),
        ("admin", {"label", "vote", "decision", "source", "reply"}),
    ],
)
def test_no_url_returns_label_and_leaves_vote(make_client, role, expected_kinds):
    user = make_user("visitor", role)
    batch, common_arguments = create_canary_batch(user)
    client, received_canaries, leaks = make_client(user), set(), []
    cookies = client.cookies.copy()
    for route in list_routes():
        paths = list_paths(route, batch, common_arguments, user)
        for method in ("get", "post", "put", "patch", "delete"):
            for path in paths:
                with transaction.atomic():
                    response = getattr(client, method)(path, follow=True)
                    assert response.status_code < 500, f"{method} {path}"
                    canaries = find_canaries(response.getvalue().decode(errors="replace"))
                    received_canaries |= canaries
                    versions = batch.items.filter(row__in={row for _kind, row in canaries})
                    leaks += [(method, path, ROW_NAMES[item.row]) for item in versions if can_vote(item, user)]
                    transaction.set_rollback(True)
                client.cookies.update(cookies)
                if response.status_code == 405 or (not response.streaming and b"needs the role" in response.content):
                    break
    assert leaks == []
    assert {kind for kind, _row in received_canaries} == expected_kinds
    received_rows = {ROW_NAMES[row] for _kind, row in received_canaries}
    # The fix queue assigns the first faulty row, and the fixed row has a version that is open for votes.
    assert received_rows == (set(ROW_NAMES) if user.is_reviewer else {"consensus", "precedent", "proposed", "dropped"})


def test_browsing_does_not_cost_reviewer_an_open_vote(reviewer, make_client):
    batch, _arguments = create_canary_batch(reviewer)
    client = make_client(reviewer)
    for path in ["/batches/sums/items/", *(item.get_absolute_url() for item in batch.items)]:
        assert client.get(path).status_code == 200
    votable_rows = {ROW_NAMES[item.row] for item in batch.items.filter(fate="") if can_vote(item, reviewer)}
    assert votable_rows == {"untouched", "open", "own", "fixed"}


@pytest.mark.parametrize("self_review", [False, True])
def test_reading_old_votes_forfeits_vote_on_new_version(annotators, reviewer, admin, make_api_client, self_review):
    item, reader = make_batch(1, self_review=self_review).items.get(), make_user("reader", "reviewer")
    make_votes(item, annotators, COMPUTING_ERROR)
    accept_fix(propose_question_fix(item, reviewer), admin)
    api = make_api_client(reader)
    assert api.get(f"/api/v1/items/{item.pk}/").data["votes"] is None
    assert len(api.post(reverse("api-show-labels", args=[item.pk])).data["votes"]) == 3
    assert serve_next_item("sums", reader).content is None
    assert serve_next_item("sums", annotators[0]).content.question == "What is $2 + 2$?"


@pytest.mark.parametrize("self_review", [False, True])
def test_labels_seen_before_fix_allow_vote_only_with_self_review(annotators, reviewer, admin, self_review):
    item, reader = make_batch(1, self_review=self_review).items.get(), make_user("reader", "reviewer")
    make_votes(item, annotators, COMPUTING_ERROR)
    reveal_labels(reader, [item])
    accept_fix(propose_question_fix(item, reviewer), admin)
    reveal_labels(reader, [item])
    assert bool(serve_next_item("sums", reader).content) == self_review


def test_export_forfeits_its_rows_with_one_record(admin, make_client):
    batch = make_batch(3)
    leased_item = batch.items.get(pk=serve_next_item("sums", admin).content.pk)
    export = start_export([batch], "jsonl", by=admin)
    run_jobs()
    [later_item] = add_items(batch, 1)
    export.refresh_from_db()
    download_export(export, by=admin)[0].close()
    assert (BatchDisclosure.objects.get().row_count, Disclosure.objects.count()) == (3, 0)
    assert not can_vote(leased_item, admin)
    assert 'Label <span class="badge">1<' in make_client(admin).get("/batches/sums/work/").text
    assert serve_next_item("sums", admin).content.pk == later_item.pk
    assert can_vote(later_item, admin)
    assert "You exported this batch" in make_client(admin).get("/batches/sums/label/").text


def test_flags_cost_no_vote_and_reveal_no_label(annotators, reviewer):
    batch = make_batch(1)
    item = batch.items.get()
    serve_next_item("sums", annotators[0])
    assert not reveal_labels(annotators[0], [item], Access.FLAGS)
    update_batch(batch, by=None, show_evidence=True)
    assert not reveal_labels(annotators[1], [item], Access.FLAGS)
    for user in (annotators[0], reviewer):
        revealed = reveal_labels(user, [item], Access.FLAGS)[item.pk]
        with pytest.raises(PermissionError):
            _verdict = revealed.verdict
        assert can_vote(item, user)


def test_annotator_cannot_obtain_gold_labels(annotators):
    batch = make_batch(0)
    items = add_items(batch, 1, **build_verdict_fields(CORRECT, gold=True))
    assert [reveal_labels(annotators[0], items, access) for access in Access] == [{}] * len(Access)
    with pytest.raises(ForbiddenError):
        reveal_labels(annotators[0], BatchRows(batch, range(1)))
