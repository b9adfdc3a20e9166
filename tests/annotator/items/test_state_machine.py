"""Seeded sequences of real actions on a small batch. The lifecycle's invariants must hold after each of them."""

import contextlib
import re
import sys
from collections import Counter

from django.db import connection, transaction
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from annotator.batch_settings.actions import update_batch
from annotator.guidelines.actions import set_precedent
from annotator.items import lifecycle
from annotator.items.access import get_item
from annotator.items.counts import count_batch
from annotator.items.patterns import to_pattern
from annotator.labelling.serving import serve_next_item
from annotator.labelling.settling import resettle_items
from annotator.labelling.submission import cast_vote, skip_item
from annotator.models import Item, Vote
from annotator.team.actions import set_gold, set_paused, set_votes_aside
from mathvet.errors import UserError
from mathvet.models import Event
from review.adjudication.bulk.actions import accept_majority, send_selection_to_review, undo_bulk_action
from review.decisions.actions import UNRESOLVED, decide_item, reopen_item
from review.fixes.drafts import edit_fix, propose_fix, start_fix
from review.fixes.edits import Edit
from review.fixes.reviews import accept_fix, drop_item, revert_fix
from review.models import Decision, Fix
from tests.factories import (
    COMPUTING_ERROR,
    CONTRADICTION,
    CORRECT,
    add_items,
    build_verdict_fields,
    make_batch,
    make_user,
    make_vote,
    run_jobs,
)

ITEM_WRITE_PATTERN = re.compile(r'\s*(INSERT INTO "?annotator_item\b|UPDATE "?annotator_item"? SET (.*?)\sWHERE)', re.S)
INDEXES = st.integers(0, 5)
LABELS = st.sampled_from([CORRECT, CORRECT, COMPUTING_ERROR, CONTRADICTION])


def reject_foreign_write(execute, sql, *arguments):
    """Fail if `sql` writes an item's state and no function of the lifecycle is on the stack."""
    match = ITEM_WRITE_PATTERN.match(sql)
    if match and (match[2] is None or set(re.findall(r'(\w+)"? =', match[2])) & set(lifecycle.STATE_COLUMNS)):
        frame = sys._getframe()
        while frame and frame.f_globals is not vars(lifecycle):
            frame = frame.f_back
        assert frame, sql
    return execute(sql, *arguments)


def select_element(elements, index):
    return elements[index % len(elements)]


class LifecycleMachine(RuleBasedStateMachine):
    def __init__(self, observed_states):
        super().__init__()
        self.observed_states, self.exit_stack = observed_states, contextlib.ExitStack()
        self.exit_stack.enter_context(transaction.atomic())
        self.batch = make_batch(0, raters=2, skip_limit=1)
        add_items(self.batch, [{"question": "Q", "answer": "A", "position": position} for position in (1, 2)])
        add_items(self.batch, 1, position=3, **build_verdict_fields(CORRECT, gold=True))
        self.annotators = [make_user(f"annotator-{number}") for number in range(3)]
        self.reviewer, self.admin = make_user("reviewer", "reviewer"), make_user("admin", "admin")
        self.previous_states, self.last_event_id = {}, 0
        self.exit_stack.enter_context(connection.execute_wrapper(reject_foreign_write))

    def teardown(self):
        transaction.set_rollback(True)
        self.exit_stack.close()

    def list_items(self):
        return list(self.batch.items.order_by("pk"))

    def select_item(self, index, **filters):
        """Prefer an item that matches `filters`, so that most actions pass their preconditions."""
        items = list(self.batch.items.filter(**filters).order_by("pk")) or self.list_items()
        return get_item(self.admin, select_element(items, index).pk)

    @rule(user_index=INDEXES, labels=st.none() | LABELS)
    def vote_on_or_skip_next_item(self, user_index, labels):
        user = select_element(self.annotators, user_index)
        with contextlib.suppress(UserError):
            if content := serve_next_item(self.batch.name, user).content:
                cast_vote(content.pk, user, labels) if labels else skip_item(content.pk, user, "Too long.")

    @rule(index=INDEXES, labels=st.lists(LABELS, min_size=2, max_size=3))
    def cast_or_change_votes(self, index, labels):
        item = self.select_item(index, basis__in=["", "consensus"])
        for user, user_labels in zip(self.annotators, labels, strict=False):
            with contextlib.suppress(UserError):
                make_vote(item, user, user_labels)

    @rule(index=INDEXES, labels=LABELS | st.just(UNRESOLVED))
    def decide_item_in_review(self, index, labels):
        item = self.select_item(index, status="review")
        with contextlib.suppress(UserError):
            decide_item(item, self.reviewer, labels)
            assert self.batch.items.get(pk=item.pk).labels == labels

    @rule(index=INDEXES)
    def reopen_verdict(self, index):
        with contextlib.suppress(UserError):
            reopen_item(self.select_item(index, status="settled"), self.reviewer)

    @rule(action=st.sampled_from([accept_majority, send_selection_to_review]), start=st.integers(0, 2))
    def apply_bulk_action(self, action, start):
        action(self.batch, [item.pk for item in self.list_items()[start:]], by=self.reviewer)

    @rule(index=INDEXES)
    def undo_bulk_action(self, index):
        if actions := list(self.batch.bulk_actions.order_by("-pk")):
            undo_bulk_action(self.batch, select_element(actions, index).pk, by=self.reviewer)

    @rule(index=INDEXES)
    def accept_two_of_three_votes(self, index):
        self.change_rater_count(3)
        self.cast_or_change_votes(index, [CORRECT, CORRECT, COMPUTING_ERROR])
        self.apply_bulk_action(accept_majority, 0)

    @rule(index=INDEXES, action=st.sampled_from([set_gold, set_precedent]), value=st.booleans())
    def mark_gold_or_precedent(self, index, action, value):
        with contextlib.suppress(UserError):
            action(self.select_item(index, status="settled"), value, by=self.reviewer)

    @rule(index=INDEXES, is_contradicted=st.booleans())
    def apply_evidence(self, index, is_contradicted):
        item = self.select_item(index, contradicted=not is_contradicted)
        resettle_items(self.batch, lifecycle.apply_evidence({item.pk: is_contradicted}))

    @rule(index=INDEXES, field_name=st.sampled_from(["question", "answer"]), is_blank=st.sampled_from([0, 0, 0, 1]))
    def accept_new_fix(self, index, field_name, is_blank):
        item = self.select_item(index, fate="")
        edit = Edit(**{field_name: "" if is_blank else getattr(item.content, field_name) + "!"})
        with contextlib.suppress(UserError):
            accept_fix(propose_fix(edit_fix(start_fix(item, self.admin), self.admin, edit), self.admin), self.reviewer)

    @rule(index=INDEXES)
    def drop_current_version(self, index):
        with contextlib.suppress(UserError):
            drop_item(self.select_item(index), self.reviewer, "A duplicate.")

    @rule(index=INDEXES)
    def revert_accepted_fix(self, index):
        if fixes := list(Fix.objects.filter(state="accepted").order_by("-pk")):
            with contextlib.suppress(UserError):
                revert_fix(select_element(fixes, index), self.reviewer)

    @rule(user_index=INDEXES, action=st.sampled_from([set_paused, set_votes_aside]), value=st.booleans())
    def pause_or_set_aside(self, user_index, action, value):
        action(self.batch, select_element(self.annotators, user_index), value, by=self.admin)
        run_jobs()

    @rule(raters=st.integers(1, 3))
    def change_rater_count(self, raters):
        with contextlib.suppress(UserError):
            self.batch = update_batch(self.batch, by=self.admin, raters=raters)
        run_jobs()

    @invariant()
    def check_items(self):
        items, votes = self.list_items(), list(Vote.objects.filter(kind="first"))
        decisions = {decision.item_id: decision.labels for decision in Decision.objects.filter(standing=True)}
        assert sorted(item.row for item in items if item.fate != "fixed") == [0, 1, 2]
        for item in items:
            self.observed_states.update([item.status, item.basis, item.reason, item.fate])
            self.check_columns(item)
            assert decisions.get(item.pk) == (item.labels if item.basis == "decision" else None)
            first_round = [vote.labels for vote in votes if vote.item_id == item.pk]
            assert item.pattern == to_pattern(first_round)
            if item.basis == "majority" and not item.fate:
                assert 2 * first_round.count(item.labels) > len(first_round)
            if not item.is_closed and item.reason not in ("skipped", "sent_back"):
                assert (item.status, item.reason, item.labels) == self.derive_state(item, first_round)
        counts, statuses = count_batch(self.batch), Counter(item.status for item in items if not item.fate)
        assert (counts.open, counts.in_review) == (statuses["open"], statuses["review"])
        self.check_history(items)

    def check_columns(self, item):
        assert item.has_answer
        assert (item.status == "settled") == (item.labels != lifecycle.NO_VERDICT)
        assert (item.status == "review") == bool(item.reason)
        assert (item.status == "open") == (item.votes_wanted > 0)
        assert not (item.status == "open" and (item.fate or item.basis))
        assert item.gold + item.precedent <= item.has_firm_verdict
        if item.contradicted and item.labels == CORRECT:
            assert item.basis == "decision" or (item.fate and item.basis in ("consensus", "majority"))
        if item.reason == "evidence" and not item.fate:
            assert item.contradicted

    def derive_state(self, item, first_round):
        if len(first_round) < self.batch.raters:
            assert item.votes_wanted == self.batch.raters - len(first_round)
            return "open", "", lifecycle.NO_VERDICT
        if len(set(first_round)) > 1:
            return "review", "disagreement", lifecycle.NO_VERDICT
        if item.contradicted and first_round[0] == CORRECT:
            return "review", "evidence", lifecycle.NO_VERDICT
        return "settled", "", first_round[0]

    def check_history(self, items):
        """A change of state that is not derived from votes must add a history entry to the item's row."""
        events = list(Event.objects.filter(pk__gt=self.last_event_id).exclude(topic="vote"))
        logged_rows = {item.row for item in items if any(event.item_id == item.pk for event in events)}
        for item in items:
            is_forced = item.reason in ("skipped", "sent_back")
            state = (item.fate, item.gold, item.precedent, is_forced, item.has_firm_verdict and item.labels)
            assert state == self.previous_states.get(item.pk, state) or item.row in logged_rows
            self.previous_states[item.pk] = state
        self.last_event_id = max([self.last_event_id, *(event.pk for event in events)])


def test_invariants_hold_for_any_sequence_of_actions(db):
    observed_states = set()
    run_state_machine_as_test(
        lambda: LifecycleMachine(observed_states), settings=settings(max_examples=45, stateful_step_count=25)
    )
    reachable_states = {*Item.Status.values, *Item.Basis.values, *Item.Reason.values, *Item.Fate.values}
    assert reachable_states - observed_states == {"spot_check"}  # the batch has no spot checks
