import json

import pytest

from annotator.items import lifecycle
from annotator.labelling.settling import resettle_items
from annotator.models import Item
from annotator.team.actions import set_gold, set_votes_aside
from mathvet.errors import ConflictError
from review.decisions.actions import QueueScope, claim_next_item, decide_item
from review.fixes.reviews import drop_item
from review.models import BulkAction, Decision
from tests.factories import COMPUTING_ERROR, CORRECT, LOGIC_ERROR, make_batch, make_vote, make_votes, run_jobs

URL = "/api/v1/batches/sums/"
WHOLE_BATCH = {"filters": {}}


@pytest.fixture
def post(make_api_client, reviewer):
    api = make_api_client(reviewer)
    return lambda path, body=None: api.post(URL + path, body, format="json")


def read_states():
    decision_ids = set(Decision.objects.filter(standing=True).values_list("pk", flat=True))
    return list(Item.objects.order_by("row").values(*lifecycle.STATE_COLUMNS)), decision_ids


def undo(post, result):
    return post(f"bulk-actions/{result['bulk_action']}/undo/").data["restored_count"]


def test_preview_counts_losses_and_undo_restores_every_state_once(items, post):
    states = read_states()
    preview = post("review/", WHOLE_BATCH | {"preview": True}).data
    assert (preview["moved"], preview["skipped"], preview["bulk_action"]) == (5, {"in_review": 3}, None)
    assert preview["losses"] == {"verdicts": 3, "decisions": 3, "gold": 1, "precedents": 1, "open": 1}
    assert read_states() == states
    result = post("review/", WHOLE_BATCH | {"revision": preview["revision"]}).data
    assert set(Item.objects.values_list("status", "gold", "precedent")) == {("review", False, False)}
    assert [undo(post, result), undo(post, result)] == [5, 5]
    assert read_states() == states


def test_undo_skips_items_that_were_acted_on(items, post, admin, annotators):
    result = post("review/", WHOLE_BATCH).data
    make_vote(items[0], annotators[0], LOGIC_ERROR)
    decide_item(items[1], admin, CORRECT)
    drop_item(items[3], admin, "A duplicate.")
    assert undo(post, result) == 2
    states = list(Item.objects.order_by("row").values_list("status", "answer_label", "gold", "precedent")[:5])
    assert states == [
        ("review", None, False, False),
        ("settled", "correct", False, False),
        ("settled", "logic_error", False, True),
        ("review", None, False, False),
        ("open", None, False, False),
    ]


def test_undo_applies_evidence_and_votes_set_aside_since(items, post, admin, annotators):
    result = post("review/", {"items": [items[0].pk, items[4].pk]}).data
    lifecycle.apply_evidence({items[0].pk: True})
    set_votes_aside(items[0].batch, annotators[0], True, by=admin)
    run_jobs()
    assert undo(post, result) == 1
    states = Item.objects.filter(row__in=[0, 4]).order_by("row").values_list("status", "votes_wanted")
    assert list(states) == [("review", 0), ("open", 3)]


def test_bulk_actions_are_undone_in_reverse_order(items, post):
    states = read_states()
    results = [post(path, WHOLE_BATCH).data for path in ("review/majority/", "review/")]
    assert [undo(post, result) for result in reversed(results)] == [6, 1]
    assert read_states() == states


@pytest.mark.parametrize("path", ["review/", "review/majority/"])
def test_stale_preview_is_refused(items, post, admin, path):
    revision = post(path, WHOLE_BATCH | {"preview": True}).data["revision"]
    decide_item(items[5], admin, CORRECT)
    assert post(path, WHOLE_BATCH | {"revision": revision}).status_code == 409
    assert not BulkAction.objects.exists()


def test_missing_or_invalid_selection_changes_nothing(items, post):
    bodies = [{}, {"filters": {"stauts": "open"}}, {"filters": {"q": ["a"]}}, {"filters": {"value": "1.5"}}]
    assert [post("review/", body).status_code for body in bodies] == [400] * 4
    assert post("review/", {"items": []}).data["moved"] == 0
    assert not BulkAction.objects.exists()


def test_majority_skips_ties_and_own_votes_and_has_its_own_basis(
    items, post, reviewer, make_api_client, run_command, tmp_path
):
    result = post("review/majority/", WHOLE_BATCH).data
    assert (result["accepted"], result["skipped"]) == (1, {"not_in_review": 5, "own_vote": 1, "tie": 1})
    assert [(verdict["answer"], verdict["item_count"]) for verdict in result["verdicts"]] == [("computing_error", 1)]
    api = make_api_client(reviewer)
    assert [item["row"] for item in api.get(URL + "items/?basis=majority").data["items"]] == [5]
    assert api.get(URL + "overview/").data["bases"]["majority"] == 1
    with pytest.raises(ConflictError, match="reviewer has decided"):
        set_gold(items[5], True, by=reviewer)
    run_command("export", "--batch", "sums", "--format", "jsonl", "--out", tmp_path / "rows.jsonl")
    record = json.loads((tmp_path / "rows.jsonl").read_text().splitlines()[5])
    assert (record["basis"], record["answer_label"]) == ("majority", "computing_error")
    run_command("export", "--batch", "sums", "--format", "hf", "--out", tmp_path / "dataset")
    assert "without review of each item: 1." in (tmp_path / "dataset" / "README.md").read_text()


def test_majority_includes_own_votes_with_self_review(items, post):
    items[0].batch.self_review = True
    items[0].batch.save()
    assert post("review/majority/", WHOLE_BATCH).data["accepted"] == 2


def test_majority_skips_claimed_and_contradicted_items_and_is_withdrawn_without_support(annotators, admin, post):
    batch = make_batch(5)
    items = list(batch.items.order_by("row"))
    for item in items[:4]:
        make_votes(item, annotators, CORRECT, CORRECT, COMPUTING_ERROR)
    make_votes(items[4], annotators, COMPUTING_ERROR, CORRECT, CORRECT)
    claim_next_item(batch, admin, scope=QueueScope(batch.items))
    lifecycle.apply_evidence({items[1].pk: True})
    assert post("review/majority/", WHOLE_BATCH).data["skipped"] == {"claimed": 1, "evidence": 1}
    with pytest.raises(ConflictError, match="has been decided"):
        make_vote(items[3], annotators[0], LOGIC_ERROR)
    resettle_items(batch, lifecycle.apply_evidence({items[2].pk: True}))
    assert batch.items.get(row=2).status == "review"
    set_votes_aside(batch, annotators[0], True, by=admin)
    run_jobs()
    states = batch.items.filter(row__gte=3).order_by("row").values_list("status", "basis")
    assert list(states) == [("open", ""), ("settled", "majority")]


def test_api_serves_a_selection_and_replaces_a_verdict_only_with_reopen(items, post, reviewer, make_api_client):
    selection = {"filters": {"column": "level", "value": "1.5"}}
    served = post("review/next/", selection).data
    assert (served["id"], served["verdict"]["basis"]) == (items[0].pk, "consensus")
    api, url = make_api_client(reviewer), f"/api/v1/items/{served['id']}/decision/"
    decision = {"question": "unrealistic", "revision": served["revision"]}
    assert api.put(url, decision, format="json").status_code == 409
    assert api.put(url, decision | {"reopen": True}, format="json").status_code == 200
    assert post("review/next/", selection).status_code == 204
    selection["since"] = Decision.objects.latest("pk").decided_at.isoformat()
    assert post("review/next/", selection).data["id"] == items[2].pk
    assert post("review/next/", selection | {"after": items[2].pk}).data["id"] == items[4].pk


def test_count_of_an_isolated_item_forfeits_the_vote(items, annotators, admin, make_client, make_api_client):
    response = make_client(admin).get("/batches/sums/items/count/", {"q": "#4", "vote": "answer.correct"})
    assert "1 item" in response.text
    assert make_api_client(admin).post(URL + "next/").status_code == 204
    assert make_api_client(annotators[0]).get(URL + "items/?column=level&value=1.5").status_code == 403
