import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
from django.db import IntegrityError, connection, transaction
from django.utils import timezone

from annotator.batch_settings.actions import update_batch
from annotator.labelling.flagging import NewFlag, replace_flags
from annotator.labelling.serving import serve_next_item
from annotator.labelling.submission import cast_vote, skip_item
from annotator.models import Batch, Serving, Vote
from mathvet.errors import ConflictError, NotFoundError
from sandbox.evidence.models import EVIDENCE
from tests.factories import CORRECT, LOGIC_ERROR, make_batch, make_user, make_votes


def serve_next_id(user, name="sums"):
    content = serve_next_item(name, user).content
    return content and content.pk


def label_all_items(user, get_labels=lambda: CORRECT):
    item_ids = []
    while item_id := serve_next_id(user):
        cast_vote(item_id, user, get_labels())
        item_ids.append(item_id)
    return item_ids


def expire_leases():
    Serving.objects.update(expires_at=timezone.now() - timedelta(seconds=1))


def test_items_are_served_shuffled_and_once_each(annotators):
    batch = make_batch(30)
    item_ids = label_all_items(annotators[0])
    assert sorted(item_ids) == sorted(batch.items.values_list("pk", flat=True)) != item_ids


def test_repeated_request_serves_same_item(annotators):
    make_batch(30)
    assert serve_next_id(annotators[0]) == serve_next_id(annotators[0])


def test_lease_reserves_item_until_expiry(annotators):
    make_batch(1, raters=1)
    leased_id = serve_next_id(annotators[0])
    assert serve_next_id(annotators[1]) is None
    expire_leases()
    assert serve_next_id(annotators[1]) == leased_id
    assert serve_next_id(annotators[0]) is None


def test_expired_lease_before_cursor_is_served_again(annotators):
    make_batch(5, raters=1)
    expired_id = serve_next_id(annotators[0])
    assert len(label_all_items(annotators[1])) == 4
    expire_leases()
    assert label_all_items(annotators[1]) == [expired_id]


def test_late_vote_is_stored_as_extra_and_excluded_from_agreement(annotators):
    item = make_batch(1, raters=1).items.get()
    serve_next_id(annotators[0])
    expire_leases()
    label_all_items(annotators[1])
    late_vote = cast_vote(item.pk, annotators[0], LOGIC_ERROR)
    item.refresh_from_db()
    assert (late_vote.kind, item.labels, len(item.pattern)) == ("extra", CORRECT, 2)


def test_a_skipped_item_goes_to_others_and_then_to_review(annotators):
    item = make_batch(1, skip_limit=2).items.get()
    for user in annotators[:2]:
        skip_item(serve_next_id(user), user, "Not my field")
        assert serve_next_id(user) is None
    item.refresh_from_db()
    assert (item.status, item.reason) == ("review", "skipped")


def test_rows_of_an_unfinished_import_are_not_served(annotators):
    make_batch(3)
    Batch.objects.update(size=0)
    assert serve_next_id(annotators[0]) is None


def test_paused_and_private_batches_serve_nothing(annotators):
    make_batch(name="resting", state="paused")
    make_batch(name="private", members_only=True)
    with pytest.raises(ConflictError, match="paused"):
        serve_next_id(annotators[0], "resting")
    with pytest.raises(NotFoundError):
        serve_next_id(annotators[0], "private")


def test_suspects_are_served_first_only_when_enabled(annotators):
    batch = make_batch(20)
    last_item = batch.items.order_by("-position")[0]
    replace_flags(EVIDENCE, {last_item.pk: [NewFlag("code_fails")]})
    assert cast_vote(serve_next_id(annotators[0]), annotators[0], CORRECT).item != last_item
    update_batch(batch, by=None, suspects_first=True)
    assert serve_next_id(annotators[0]) == last_item.pk


@pytest.mark.parametrize(
    ("kind", "seat"), [("first", 4), ("first", 0), ("first", 3), ("first", None), ("escalation", 4)]
)
def test_database_constraint_rejects_excess_vote(annotators, kind, seat):
    item = make_batch(1).items.get()
    make_votes(item, annotators, CORRECT)
    fourth_vote = Vote.objects.create(
        item=item, batch=item.batch, annotator=make_user("fourth"), question_label="correct"
    )
    with pytest.raises(IntegrityError), transaction.atomic():
        Vote.objects.filter(pk=fourth_vote.pk).update(kind=kind, seat=seat)
    with pytest.raises(IntegrityError), transaction.atomic():
        Vote.objects.create(item=item, batch=item.batch, annotator=make_user("fifth"), kind=kind, seat=seat)


@pytest.mark.django_db(transaction=True)
def test_32_concurrent_annotators_give_each_item_exactly_3_votes():
    batch = make_batch(150)
    users = [make_user(f"annotator-{number}") for number in range(32)]

    def label_in_thread(user):
        with closing(connection):
            return label_all_items(user, lambda: random.choice([CORRECT, CORRECT, LOGIC_ERROR]))

    with ThreadPoolExecutor(32) as pool:
        acknowledged = Counter(item_id for item_ids in pool.map(label_in_thread, users) for item_id in item_ids)
    assert acknowledged == Counter(Vote.objects.values_list("item", flat=True))
    assert list(acknowledged.values()) == [3] * 150
    assert set(Vote.objects.values_list("kind", flat=True)) == {"first"}
    assert not batch.items.filter(status="open").exists()


@pytest.mark.skipif(connection.vendor != "postgresql", reason="It is PostgreSQL's planner that strays")
def test_serving_reads_few_rows_when_vote_tables_are_small(annotators):
    def execute_sql(statement):
        with connection.cursor() as cursor:
            cursor.execute(statement)
            return cursor.description and cursor.fetchone()[0]

    make_batch(3000)
    for _ in range(20):
        cast_vote(serve_next_id(annotators[0]), annotators[0], CORRECT)
    execute_sql("ANALYZE annotator_item, annotator_content, annotator_vote, annotator_serving")
    rows_read_sql = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'annotator_item'"
    before = execute_sql(rows_read_sql)
    assert serve_next_id(annotators[1])
    assert execute_sql(rows_read_sql) - before < 50
    assert execute_sql("SHOW jit") == "off"
