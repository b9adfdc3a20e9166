"""Races that deadlock on PostgreSQL unless both transactions follow the lifecycle's lock order."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier, Event

import pytest
from django.db import connection
from django.utils import timezone

from review.decisions import actions as decision_actions
from review.decisions.actions import decide_item, reopen_item
from review.decisions.models import Claim
from review.fixes.drafts import edit_fix, propose_fix, start_fix
from review.fixes.edits import Edit
from review.fixes.queue import claim_next_item
from review.fixes.reviews import accept_fix
from review.fixes.versions import get_current_version
from tests.factories import COMPUTING_ERROR, CORRECT, build_verdict_fields, make_batch, make_votes

pytestmark = pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has no row locks")
PAUSE_SECONDS = 0.5


def run_interleaved(first_action, second_action):
    """Pause `first_action` after its first row lock, until `second_action` ends or blocks. Return both results."""
    is_locked, is_second_finished = Event(), Event()

    def pause_after_first_lock(execute, sql, *arguments):
        result = execute(sql, *arguments)
        if sql.endswith(("UPDATE", 'UPDATE OF "annotator_item"')) and not is_locked.is_set():
            is_locked.set()
            is_second_finished.wait(PAUSE_SECONDS)
        return result

    def run_first_action():
        with closing(connection), connection.execute_wrapper(pause_after_first_lock):
            return first_action()

    def run_second_action():
        assert is_locked.wait(30)
        with closing(connection):
            result = second_action()
        is_second_finished.set()
        return result

    with ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(run_first_action), pool.submit(run_second_action)]
        return [future.result() for future in futures]


def test_next_fix_does_not_deadlock_with_the_editor_on_a_fixed_item(transactional_db, reviewer, admin):
    original = make_batch([{"question": "Q", "answer": "A", **build_verdict_fields(COMPUTING_ERROR)}]).items.get()
    accept_fix(propose_fix(edit_fix(start_fix(original, admin), admin, Edit(answer="B")), admin), reviewer)
    item = get_current_version(original)
    reopen_item(item, reviewer)
    decide_item(item, reviewer, COMPUTING_ERROR)

    draft, claimed_draft = run_interleaved(
        lambda: start_fix(item, admin), lambda: claim_next_item(item.batch, reviewer)
    )
    assert (draft.item, claimed_draft) == (item, None)


def test_reopening_does_not_deadlock_with_a_voter_who_starts_a_fix(transactional_db, annotators, reviewer, admin):
    item = make_batch(1).items.get()
    make_votes(item, [*annotators[:2], admin], CORRECT, CORRECT, COMPUTING_ERROR)
    decide_item(item, reviewer, COMPUTING_ERROR)

    _, draft = run_interleaved(lambda: reopen_item(item, reviewer), lambda: start_fix(item, admin))
    assert (draft.item, item.batch.items.get().status) == (item, "review")


def test_reviewers_who_pass_to_each_others_expired_claims_do_not_deadlock(
    transactional_db, annotators, reviewer, admin
):
    batch = make_batch(2)
    items = list(batch.items.order_by("position"))
    for item, user in zip(items, (reviewer, admin), strict=True):
        make_votes(item, annotators, CORRECT, CORRECT, COMPUTING_ERROR)
        Claim.objects.create(item=item, reviewer=user, expires_at=timezone.now())
    barrier = Barrier(2, timeout=10)

    def pass_item(user, item):
        is_paused = Event()

        def pause_after_first_claim_write(execute, sql, *arguments):
            result = execute(sql, *arguments)
            if sql.startswith(('UPDATE "review_claim"', 'DELETE FROM "review_claim"')) and not is_paused.is_set():
                is_paused.set()
                barrier.wait()
            return result

        with closing(connection), connection.execute_wrapper(pause_after_first_claim_write):
            return decision_actions.claim_next_item(batch, user, after=item)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(pass_item, (reviewer, admin), items)) == items[::-1]
    assert dict(Claim.objects.values_list("reviewer", "item")) == {reviewer.pk: items[1].pk, admin.pk: items[0].pk}
