from typing import Any

from django.db import connection, transaction
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.batches.access import can_view_batch, check_not_archived
from annotator.batches.models import Batch, Member
from annotator.items import lifecycle
from annotator.items.models import LABEL_COLUMNS, Content, Item
from annotator.labelling.gold import (
    check_can_vote,
    conclude_qualification,
    list_unreported_item_ids,
    pause_failing_annotator,
)
from annotator.labelling.models import DISCLOSED_SQL, Serving, Vote
from annotator.labelling.settling import settle_item
from annotator.taxonomy import SIDE_SETTINGS, SIDES, Labels, list_item_sides, validate_labels
from mathvet.accounts.models import User
from mathvet.errors import ConflictError, ForbiddenError, TooLargeError, UserError
from mathvet.history.models import Topic, record_event
from mathvet.revisions import Revision, RevisionConflictError, compute_revision, is_stale_revision

MAX_NOTE_LENGTH = 10_000

_BATCH_COLUMNS = [
    "name",
    "state",
    "members_only",
    "raters",
    "require_step",
    "require_note",
    "escalate_to",
    "spot_check_percent",
    "skip_limit",
    "qualification_size",
    "pass_mark",
    "checks_before_pause",
    "size",
    *SIDE_SETTINGS,
]
# Raw SQL because it runs for every vote, and building it with the ORM costs more than running it.
_SERVED_ITEM_SQL = f"""
SELECT i.*, s.id AS serving_id, s.gold_kind, s.served_at,
    m.set_aside, m.paused, m.qualification,
    CASE WHEN {DISCLOSED_SQL} THEN 'seen' ELSE s.state END AS serving_state,
    {", ".join(f"b.{column} AS batch_{column}" for column in _BATCH_COLUMNS)}
FROM annotator_item i
JOIN annotator_serving s ON s.item_id = i.id AND s.user_id = %(user)s
JOIN annotator_batch b ON b.id = i.batch_id
LEFT JOIN annotator_member m ON m.batch_id = b.id AND m.user_id = %(user)s
WHERE i.id = %(item)s"""


@transaction.atomic
def cast_vote(item_id: int, user: User, labels: Labels, note: str = "", *, revision: Revision | None = None) -> Vote:
    """Create or update the vote of `user` on the item. Idempotent. `revision` is from `get_vote_revision`."""
    item, serving, member = _lock_served_item(item_id, user)
    votes = list(Vote.objects.raw("SELECT * FROM annotator_vote WHERE item_id = %s ORDER BY id", [item.pk]))
    vote = next((vote for vote in votes if vote.annotator_id == user.pk), None)
    if vote and (vote.labels, vote.note) == (labels, note):
        vote.item = item
        return vote
    check_can_vote(item.batch, member, user)
    if reason := get_lock_reason(item, serving, has_voted=vote is not None):
        raise ConflictError(reason)
    if vote and is_stale_revision(revision, get_vote_revision(vote)):
        raise _build_vote_conflict(vote)
    validate_judgement(item, None, labels, note)

    summary = gettext_noop("Changed a vote") if vote else gettext_noop("Voted")
    old_values: dict[str, Any] = {"previous": vote.labels._asdict() | {"note": vote.note}} if vote else {}
    if vote is None:
        kind = serving.gold_kind or Vote.Kind.EXTRA
        seconds = (timezone.now() - serving.served_at).total_seconds() if serving.served_at else None
        vote = Vote(batch_id=item.batch_id, annotator=user, kind=kind, seconds=seconds)
        votes.append(vote)
    vote.item, vote.labels, vote.note = item, labels, note
    with lifecycle.save_tallies([item]):
        reseated_votes = settle_item(item.batch, item, votes)
    vote.save(update_fields=[*LABEL_COLUMNS, "note", "kind", "seat"] if vote.pk else None)
    for reseated_vote in reseated_votes:
        if reseated_vote is not vote:
            reseated_vote.save(update_fields=["kind", "seat"])
    if serving.state != Serving.State.VOTED:
        Serving.objects.filter(pk=serving.pk).update(state=Serving.State.VOTED)
    record_event(user, Topic.VOTE, summary, item=item, **labels._asdict(), note=note, **old_values)
    if vote.kind == Vote.Kind.QUALIFICATION:
        conclude_qualification(item.batch, user)
    elif vote.kind == Vote.Kind.CHECK:
        pause_failing_annotator(item.batch, user)
    return vote


def get_vote_revision(vote: Vote | None) -> str:
    """Return the revision of `vote`, which is "0" before a vote is cast."""
    return compute_revision([*vote.labels, vote.note]) if vote else "0"


def _build_vote_conflict(vote: Vote) -> RevisionConflictError:
    values = vote.labels._asdict() | {"note": vote.note}
    labels = " / ".join(side.get_label_name(values[name]) for name, side in SIDES.items() if values[name])
    if vote.note:
        message = _("You have since saved another vote on this item: %(labels)s. Its note: “%(note)s”")
    else:
        message = _("You have since saved another vote on this item: %(labels)s.")
    message %= {"labels": labels, "note": Truncator(vote.note).chars(200)}
    return RevisionConflictError(message, revision=get_vote_revision(vote), values=values)


def get_lock_reason(item: Item, serving: Serving, *, has_voted: bool) -> str | None:
    """Return the reason why the user of `serving` cannot cast or change a vote on `item`, or None."""
    if serving.gold_kind == Vote.Kind.QUALIFICATION and has_voted:
        return _("A qualification vote cannot be changed.")
    if serving.state == Serving.State.SEEN:
        return _("You have seen this item's labels, so you can no longer vote on it.")
    if serving.gold_kind:
        # Lock a gold vote once it counts in the annotator's accuracy: changing it would reveal the gold label. The
        # message is the same as for any decided item.
        is_decided = has_voted and item.pk not in list_unreported_item_ids(item.batch_id, serving.user_id)
    else:
        is_decided = item.is_closed and serving.state != Serving.State.LEASED
    return _("This item has been decided, so its votes can no longer change.") if is_decided else None


def validate_judgement(item: Item, content: Content | None, labels: Labels | None, note: str) -> None:
    """Validate `labels` and `note` for a vote or a decision. If `labels.wrong_step` is set, freeze the steps."""
    validate_note(note)
    if labels is None:
        return
    if labels.wrong_step is not None:
        content = content or Content.objects.defer("source").get(pk=item.pk)
    step_count = len(content.steps) if content and labels.wrong_step is not None else 0
    validate_labels(
        labels, list_item_sides(item.batch, item), step_count=step_count, require_step=item.batch.require_step
    )
    if item.batch.require_note and labels.error and not note.strip():
        raise UserError(_("This batch needs a note with every error. Say what is wrong."))
    if content and step_count:
        content.freeze_steps()


def validate_note(text: str) -> str:
    if len(text) > MAX_NOTE_LENGTH:
        raise TooLargeError(_("A note can have up to %(limit)d characters.") % {"limit": MAX_NOTE_LENGTH})
    return text


@transaction.atomic
def skip_item(item_id: int, user: User, reason: str) -> Batch:
    item, serving, member = _lock_served_item(item_id, user)
    check_can_vote(item.batch, member, user)
    if not reason.strip():
        raise UserError(_("Say why you are skipping this item."))
    validate_note(reason)
    if serving.state == Serving.State.VOTED:
        raise ConflictError(_("You have already voted on this item."))
    if serving.gold_kind == Vote.Kind.QUALIFICATION:
        raise ConflictError(_("A qualification item cannot be skipped."))
    if serving.state == Serving.State.LEASED:
        Serving.objects.filter(pk=serving.pk).update(state=Serving.State.SKIPPED, skip_reason=reason)
        record_event(user, Topic.VOTE, gettext_noop("Skipped an item"), item=item, reason=reason)
        lifecycle.apply_skip_count(item, item.servings.filter(state=Serving.State.SKIPPED).count())
    return item.batch


def _lock_served_item(item_id: int, user: User) -> tuple[Item, Serving, Member]:
    """Acquire the lock of `lifecycle.lock_item`, and load all that a vote depends on in the same query."""
    lock_clause = " FOR NO KEY UPDATE OF i, s" if connection.features.has_select_for_update else ""
    rows = list(Item.objects.raw(_SERVED_ITEM_SQL + lock_clause, {"item": min(item_id, 2**63 - 1), "user": user.pk}))
    item: Any = rows[0] if rows else None
    if item:
        settings = {column: getattr(item, f"batch_{column}") for column in _BATCH_COLUMNS}
        fields = [field.attname for field in Batch._meta.concrete_fields if field.attname in settings]
        item.batch = Batch.from_db("default", ["id", *fields], [item.batch_id, *(settings[name] for name in fields)])
    if item is None or not can_view_batch(user, item.batch):
        raise ForbiddenError(_("You can vote only on an item that you were served."))
    check_not_archived(item.batch)
    served_at = item.served_at
    if served_at and timezone.is_naive(served_at):  # SQLite returns a naive UTC datetime
        served_at = served_at.replace(tzinfo=connection.timezone)
    serving = Serving(
        pk=item.serving_id, user=user, state=item.serving_state, gold_kind=item.gold_kind, served_at=served_at
    )
    qualification = item.qualification or Member.Qualification.PENDING
    return item, serving, Member(paused=bool(item.paused), set_aside=bool(item.set_aside), qualification=qualification)
