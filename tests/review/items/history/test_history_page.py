import ast
import html
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from django.utils.html import strip_tags

from annotator.batch_settings.actions import delete_batch, update_batch
from annotator.guidelines.actions import save_guidelines
from mathvet.accounts.actions import create_token, revoke_token, update_user
from mathvet.history.models import Event
from review.decisions.actions import decide_item, send_to_review
from review.fixes.drafts import propose_fix
from review.fixes.reviews import accept_fix, drop_item, revert_fix, send_back_fix
from review.items.history.details import DETAIL_TYPES, UNLISTED_KEYS
from review.llm.providers.actions import save_provider
from tests.factories import COMPUTING_ERROR, CORRECT, add_items, build_verdict_fields, make_batch, make_vote
from tests.review.fixes.test_fixing import make_proposed_fix


@pytest.fixture
def get_history_text(admin, make_client):
    def get_page_text(path="/history/", language="en"):
        response = make_client(admin).get(path, headers={"Accept-Language": language})
        return re.sub(r"\s+", " ", html.unescape(strip_tags(response.text)))

    return get_page_text


def test_changes_show_old_and_new_values(admin, annotators, get_history_text):
    batch = update_batch(make_batch(), by=admin, raters=5, state="paused", require_note=True, members=[annotators[0]])
    save_guidelines(batch, "Kept.\nOld rule.", by=admin)
    save_guidelines(batch, "Kept.\nNew rule.", by=admin)
    update_user(annotators[1], by=admin, role="reviewer")
    save_provider("local", by=admin, url="http://localhost:1/v1", model="small", key="first-secret")
    save_provider("local", by=admin, at_once=8, key="second-secret")
    create_token(admin, "laptop")
    revoke_token(admin, admin.tokens.get(name="laptop").pk)
    text = get_history_text()
    for expected in (
        "Votes per item: 3 → 5",
        "State: Active → Paused",
        "Require a note with every error: No → Yes",
        f"Members: – → {annotators[0].username}",
        "Changed lines: Old rule. → New rule.",
        f"Name: {annotators[1].username} · Role: Annotator → Reviewer",
        "Concurrency: 4 → 8",
        "Key changed: Yes",
        "Revoked an API token Name: laptop",
    ):
        assert expected in text
    assert "-secret" not in str(list(Event.objects.values_list("details")))


def test_changed_vote_shows_old_labels_only_to_a_user_who_cannot_vote(annotators, get_history_text):
    item = make_batch(1, raters=2).items.get()
    make_vote(item, annotators[0], COMPUTING_ERROR, "first note")
    make_vote(item, annotators[0], CORRECT)
    make_vote(add_items(item.batch, 1)[0], annotators[0], CORRECT)
    assert "first note" not in get_history_text()
    make_vote(item, annotators[1], CORRECT)
    assert re.search(r"Changed a vote [^→]*Computing error → Correct first note", get_history_text(), re.IGNORECASE)


def test_withdrawn_verdict_is_shown_as_the_old_value(reviewer, get_history_text):
    batch = make_batch(0)
    [item] = add_items(batch, 1, **build_verdict_fields(CORRECT))
    send_to_review(batch, batch.items, by=reviewer)
    decide_item(item, reviewer, COMPUTING_ERROR)
    text = get_history_text()
    assert "Correct → No verdict Basis of the old verdict: Import" in text
    assert re.search(r"Decided an item Correct → [^→]*Computing error", text, re.IGNORECASE)


def test_fix_transitions_show_the_old_state(admin, reviewer, get_history_text):
    [item] = add_items(make_batch(0), 1, **build_verdict_fields(COMPUTING_ERROR))
    fix = send_back_fix(make_proposed_fix(item, admin, answer="It is 3."), reviewer, "Show the steps.")
    revert_fix(accept_fix(propose_fix(fix, admin), reviewer, reason="Checked."), reviewer)
    drop_item(item, reviewer, "Duplicate.")
    assert re.findall(r"State of the fix: (\w+(?: back)? → \w+(?: back)?)", get_history_text())[::-1] == [
        "Draft → Proposed",
        "Proposed → Sent back",
        "Sent back → Proposed",
        "Proposed → Accepted",
        "Accepted → Reverted",
        "Draft → Proposed",
        "Proposed → Accepted",
    ]


def test_entries_without_old_values_are_translated_and_have_a_time_zone(admin, settings, get_history_text):
    settings.TIME_ZONE = "Asia/Shanghai"
    details = {"raters": 5, "state": "paused", "self_review": True}  # as version 0.1 stores them
    at = datetime(2026, 1, 2, 3, 4, tzinfo=UTC)
    Event.objects.create(actor=admin, at=at, topic="settings", summary="Changed a batch's settings", details=details)
    assert "2026-01-02 11:04 UTC+08:00 admin Changed a batch's settings" in get_history_text()
    assert "Votes per item: 5" in get_history_text()
    assert not re.search(r"raters|paused|self_review|True|Votes per item", get_history_text(language="zh-hans"))


def test_entries_of_a_deleted_batch_keep_its_name(admin, get_history_text):
    delete_batch(update_batch(make_batch(), by=admin, raters=5), "sums", by=admin)
    assert "sums (deleted) Changed a batch's settings" in get_history_text()


@pytest.mark.no_database
def test_every_recorded_keyword_has_a_detail_type():
    root = Path(__file__).parents[4]
    keywords = {
        keyword.arg
        for package in ("mathvet", "annotator", "sandbox", "review")
        for path in (root / package).rglob("*.py")
        if re.search(r"record_\w*event\(", source := path.read_text())
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and re.fullmatch(r"record_\w*event", getattr(node.func, "id", ""))
        for keyword in node.keywords
    }
    assert keywords - {None, "batch", "item"} - UNLISTED_KEYS - DETAIL_TYPES.keys() == set()
    assert "repository" in keywords
