"""Hidden checks cannot be recognised, do not lapse silently, and survive Pause and Resume."""

import random

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from annotator.batch_settings.actions import update_batch
from annotator.labelling.gold import compute_gold_score
from annotator.labelling.gold_shortage import list_unchecked_annotators
from annotator.labelling.serving import serve_next_item
from annotator.labelling.submission import cast_vote
from annotator.models import Member, Vote
from annotator.team.actions import set_paused
from mathvet.errors import ForbiddenError
from review.items.browser import api as browser_api
from tests.factories import CONTRADICTION, CORRECT, add_items, build_verdict_fields, make_batch
from tests.sandbox.task_batches import make_task_batch
from tests.sandbox.task_factories import make_v2_task


def make_batch_with_gold(row_count, gold_count, **settings):
    random.seed(1)
    batch = make_batch(row_count, **settings)
    add_items(batch, gold_count, **build_verdict_fields(CORRECT, gold=True))
    return batch


def vote_on_next_item(user, labels):
    return cast_vote(serve_next_item("sums", user).content.pk, user, labels)


def test_progress_is_independent_of_vote_kind(annotators, make_client, make_api_client):
    make_batch_with_gold(9, 6, check_percent=50, raters=1)
    client, api, responses = make_client(annotators[0]), make_api_client(annotators[0]), set()
    for vote_count in range(1, 9):
        vote_on_next_item(annotators[0], CORRECT)
        progress = client.get("/batches/sums/label/progress/").text.replace(f'"own-votes">{vote_count}<', "")
        responses.add(
            (progress, client.get("/batches/sums/work/").text, api.get("/api/v1/batches/sums/progress/").text)
        )
    assert set(Vote.objects.values_list("kind", flat=True)) == {"first", "check"}
    assert len(responses) == 1
    assert api.get("/api/v1/batches/sums/progress/").data["size"] == 15


def test_items_reveal_no_row_number(annotators, make_client, make_api_client, monkeypatch):
    monkeypatch.setattr(browser_api, "PAGE_SIZE", 4)
    make_batch_with_gold(6, 6, check_percent=50)
    client, api, url = make_client(annotators[0]), make_api_client(annotators[0]), "/api/v1/batches/sums/items/"
    voted_ids = [vote_on_next_item(annotators[0], CORRECT).item_id for _ in range(6)]
    leased_id = serve_next_item("sums", annotators[0]).content.pk
    first_page = api.get(url).data
    listed_items = first_page["items"] + api.get(url, {"start": first_page["next_start"]}).data["items"]
    assert [(item["id"], item["row"]) for item in listed_items] == [(item_id, None) for item_id in voted_ids]
    assert api.get(f"/api/v1/items/{leased_id}/").data["row"] is None
    assert not any(api.get(url, {"q": f"#{row}"}).data["items"] for row in range(12))
    assert ">#" not in client.get("/batches/sums/items/").text + client.get(f"/items/{leased_id}/").text


def test_pause_and_resume_keep_qualification_progress(annotators, admin):
    batch, user = make_batch_with_gold(1, 4, qualification_size=4), annotators[0]
    for _ in range(3):
        vote_on_next_item(user, CORRECT)
    set_paused(batch, user, True, by=admin)
    set_paused(batch, user, False, by=admin)
    assert [vote_on_next_item(user, CORRECT).kind for _ in range(2)] == ["qualification", "first"]
    assert Member.objects.get().qualification == "passed"


def test_resume_keeps_check_score_that_is_not_failing(annotators, admin):
    batch, user = make_batch_with_gold(30, 12, check_percent=50), annotators[0]
    while compute_gold_score(batch, user, "check").total < 3:
        vote_on_next_item(user, CONTRADICTION)
    set_paused(batch, user, True, by=admin)
    set_paused(batch, user, False, by=admin)
    assert compute_gold_score(batch, user, "check") == (0, 3)


def test_admin_is_told_when_checks_can_no_longer_pause(annotators, admin, make_client, make_api_client):
    batch, user = make_batch_with_gold(40, 5, check_percent=50, checks_before_pause=3), annotators[0]

    def list_warnings():
        pages = [make_client(admin).get(path).text for path in ("/", "/batches/sums/annotators/")]
        [record] = make_api_client(admin).get("/api/v1/batches/sums/annotators/").data
        return [*("can no longer pause annotator-1" in page for page in pages), record["lacks_gold"]]

    while compute_gold_score(batch, user, "check").total < 3:
        vote_on_next_item(user, CONTRADICTION)
        assert list_warnings() == [False] * 3
    with pytest.raises(ForbiddenError, match="paused"):
        serve_next_item("sums", user)
    set_paused(batch, user, False, by=admin)
    assert list_warnings() == [True] * 3
    assert not make_api_client(user).get("/api/v1/batches/sums/annotators/").data[0]["lacks_gold"]
    add_items(batch, 1, **build_verdict_fields(CORRECT, gold=True))
    assert list_warnings() == [False] * 3


def test_task_reveals_no_row_number(annotators, reviewer, make_client, make_api_client):
    batch, [task] = make_task_batch({"sum": make_v2_task("42")})
    update_batch(batch, by=None, check_percent=10)
    rows = [
        make_api_client(user).get(reverse("api-task", args=[task.pk])).data["row"] for user in (annotators[0], reviewer)
    ]
    assert rows == [None, 0]
    assert "#0" not in make_client(annotators[0]).get(task.get_absolute_url()).text


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL scans a table that is this small")
def test_gold_queries_use_partial_index(annotators):
    batch = make_batch_with_gold(1, 1, check_percent=50)
    with CaptureQueriesContext(connection) as queries:
        serve_next_item("sums", annotators[0])
        list_unchecked_annotators(batch)
    for query in (queries[0], queries[-1]):
        assert "INDEX gold_items" in str(connection.cursor().execute(f"EXPLAIN QUERY PLAN {query['sql']}").fetchall())
