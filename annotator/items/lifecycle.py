"""Every transition of an item's state, with its preconditions and its history entry. No other module writes
STATE_COLUMNS or inserts an Item.

An action opens a transaction, locks the items with a function of this module, checks who may act, and calls a
transition. Locks are acquired in one order: batch, job, version 0 of a row, its other versions, task. Several items are
locked in ascending order of id, which is consistent with that order. Rows that belong to an item (votes, servings,
claims and fixes) are written after its lock is acquired. Under it, a job may be inserted but not updated.
"""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.db.models import Max, QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.batches.access import check_not_archived
from annotator.batches.models import Batch
from annotator.items.models import LABEL_COLUMNS, Item, escape_labels
from annotator.taxonomy import Labels
from mathvet.accounts.models import User
from mathvet.db.bulk import insert_rows
from mathvet.errors import ConflictError
from mathvet.history.models import Event, Topic, record_event
from mathvet.revisions import Revision, RevisionConflictError, is_stale_revision

MAX_PRECEDENTS = 100
NO_VERDICT = Labels()
_SETTLEMENT_COLUMNS = ("status", "basis", "reason", "votes_wanted", "pattern", *LABEL_COLUMNS)
STATE_COLUMNS = (*_SETTLEMENT_COLUMNS, "fate", "gold", "precedent", "contradicted", "version")

_SETTLEMENT_FIELDS = [field for column in _SETTLEMENT_COLUMNS for field in Item._meta.fields if field.name == column]
# Raw SQL because it runs for every vote, and building it with the ORM costs more than running it.
_SAVE_TALLY_SQL = f"""UPDATE annotator_item SET {", ".join(f'"{column}" = %s' for column in _SETTLEMENT_COLUMNS)}
WHERE id IN ({{ids}})"""
_SNAPSHOT_COLUMNS = ("status", "basis", "reason", "votes_wanted", "gold", "precedent", "contradicted", *LABEL_COLUMNS)
_UPDATE_CHUNK_SIZE = 2000
_FORCED_REVIEW_REASONS = (Item.Reason.SKIPPED, Item.Reason.SENT_BACK)
_NON_REVIEW_TOPICS = [topic for topic in Topic if topic != Topic.DECISION]
_SENT_TO_REVIEW = gettext_noop("Sent an item to review")
_CONTRADICTED = gettext_noop("Evidence contradicted a verdict")


type Snapshot = dict[str, Any]  # stored: the values of _SNAPSHOT_COLUMNS


class Tally(NamedTuple):
    """The result of counting an item's votes. With no `votes_wanted` and no `consensus`, the votes disagree."""

    pattern: str
    votes_wanted: int = 0
    consensus: Labels | None = None
    is_spot_checked: bool = False
    majority: Labels | None = None  # computed only for an item whose verdict is an accepted majority


class WithdrawnVerdict(NamedTuple):
    """The state of an item before it was sent to review."""

    item_id: int
    basis: str
    labels: Labels
    gold: bool
    precedent: bool


class ExportedState(NamedTuple):
    """The state of an item in an export. `status` and `basis` are the file's text."""

    status: str
    basis: str
    verdict: Labels | None
    fate: str
    gold: bool


# Locks. FOR NO KEY UPDATE does not block a transaction that only inserts a row referring to the item.


def lock_item(item: Item) -> Item:
    """Reload `item` and lock it until the transaction ends. Raise ConflictError if its batch is archived."""
    check_not_archived(item.batch)
    locked_item = Item.objects.select_for_update(no_key=True).get(pk=item.pk)
    locked_item.batch = item.batch
    return locked_item


def lock_items(items: QuerySet[Item]) -> QuerySet[Item]:
    """Return `items` as a queryset that locks them, in ascending order of id, when it is evaluated."""
    return items.select_for_update(no_key=True, of=["self"]).order_by("pk")


def lock_item_ids(item_ids: Collection[int]) -> None:
    list(lock_items(Item.objects.filter(pk__in=item_ids)).values_list("pk"))


def lock_row(item: Item) -> Item:
    """Lock version 0 of the row of `item`, then lock and reload `item`. This serializes all fixes of one row."""
    if item.version:
        lock_items(item.versions).get(version=0)
    locked_item = lock_item(item)
    locked_item.content = item.content
    return locked_item


def try_lock_row(item: Item) -> bool:
    """Acquire the locks of `lock_row` without waiting. Return False if another transaction holds one of them."""
    versions = item.versions.select_for_update(no_key=True, skip_locked=True).values_list("pk")
    return all(versions.filter(version=version).first() for version in sorted({0, item.version}))


def update_in_lock_order(items: QuerySet[Item], **values: Any) -> int:
    """Update `items` with `values`, and return their number. A plain UPDATE locks rows in an arbitrary order."""
    if not connection.features.has_select_for_update:
        return items.update(**values)
    with transaction.atomic(savepoint=False):
        return Item.objects.filter(pk__in=lock_items(items).values("pk")).update(**values)


# Imports and settings


def insert_items(
    batch: Batch,
    columns: Sequence[str],
    rows: Sequence[tuple[Any, ...]],
    verdicts: Sequence[Labels | None],
    *,
    as_gold: bool = False,
) -> None:
    """Insert version 0 of `rows`, which hold the values of `columns`. A row is settled if its entry in `verdicts` is
    set, and open otherwise. The import writes one history entry for all of its rows.
    """
    open_rows = [row for row, verdict in zip(rows, verdicts, strict=True) if not verdict]
    settled_rows = [(*row, *escape_labels(verdict)) for row, verdict in zip(rows, verdicts, strict=True) if verdict]
    if open_rows:
        insert_rows(Item, columns, open_rows, batch_id=batch.pk, votes_wanted=batch.raters)
    if settled_rows:
        state = {"status": Item.Status.SETTLED, "basis": Item.Basis.IMPORT, "gold": as_gold}
        insert_rows(Item, (*columns, *LABEL_COLUMNS), settled_rows, batch_id=batch.pk, **state)


def insert_versions(batch: Batch, versions: Sequence[tuple[Item, int, dict[str, bool]]]) -> list[Item]:
    """Insert an open item for each (version 0, version number, PRESENCE_COLUMNS) of an unfinished import."""
    return Item.objects.bulk_create(
        Item(batch=batch, row=item.row, version=number, traits=item.traits, votes_wanted=batch.raters, **presence)
        for item, number, presence in versions
    )


def restore_states(state_by_id: dict[int, ExportedState]) -> None:
    """Give the items of an unfinished import the states that they were exported with, once their votes are counted.

    A consensus stays one only if the votes give the same verdict in this batch. Otherwise its basis is the import.
    """
    items = list(Item.objects.filter(pk__in=state_by_id).defer("traits"))
    ids_by_state = defaultdict(list)
    with save_tallies(items):
        for item in items:
            _restore_settlement(item, state := state_by_id[item.pk])
            if state.fate or state.gold:
                ids_by_state[state.fate, state.gold].append(item.pk)
    for (fate, gold), item_ids in ids_by_state.items():
        Item.objects.filter(pk__in=item_ids).update(fate=fate, gold=gold)


def _restore_settlement(item: Item, state: ExportedState) -> None:
    if state.verdict:
        if state.basis == item.basis == Item.Basis.CONSENSUS and item.labels == state.verdict and not state.gold:
            return
        is_disputed = item.reason == Item.Reason.DISAGREEMENT and not state.gold
        item.status, item.reason = Item.Status.SETTLED, ""
        # A majority is kept only with the disputed votes that it came from.
        kept_bases = [Item.Basis.DECISION, Item.Basis.FIX, *[Item.Basis.MAJORITY] * is_disputed]
        item.basis = state.basis if state.basis in kept_bases else Item.Basis.IMPORT
    elif state.status == Item.Status.REVIEW:
        item.status, item.basis, item.reason = Item.Status.REVIEW, "", item.reason or Item.Reason.SENT_BACK
    elif state.status == Item.Status.UNRESOLVED or state.fate:
        item.status, item.reason = Item.Status.UNRESOLVED, ""
        item.basis = Item.Basis.DECISION if state.basis == Item.Basis.DECISION or not state.fate else ""
    else:
        return
    item.labels, item.votes_wanted = state.verdict or NO_VERDICT, 0


def apply_rater_count(batch: Batch) -> None:
    """Make the open items that have no votes wait for `batch.raters` votes. The others must be settled again."""
    update_in_lock_order(batch.item_set.filter(status=Item.Status.OPEN, pattern=""), votes_wanted=batch.raters)


# Votes and evidence. A state that is derived from votes has no history entry besides those of the votes.


@contextlib.contextmanager
def save_tallies(items: Sequence[Item]) -> Iterator[None]:
    """On exit, save those of the locked `items` that `apply_tally` changed."""
    previous_states = [_get_settlement_state(item) for item in items]
    yield
    # There are few distinct states, so one UPDATE per state is much faster than one per row.
    ids_by_state = defaultdict(list)
    for item, previous_state in zip(items, previous_states, strict=True):
        if (state := _get_settlement_state(item)) != previous_state:
            ids_by_state[state].append(item.pk)
    for state, item_ids in ids_by_state.items():
        values = [
            field.get_db_prep_save(value, connection) for field, value in zip(_SETTLEMENT_FIELDS, state, strict=True)
        ]
        with connection.cursor() as cursor:
            cursor.execute(_SAVE_TALLY_SQL.format(ids=", ".join(["%s"] * len(item_ids))), [*values, *item_ids])


def _get_settlement_state(item: Item) -> tuple[Any, ...]:
    return tuple(getattr(item, column) for column in _SETTLEMENT_COLUMNS)


def apply_tally(item: Item, tally: Tally) -> None:
    """Derive the state of `item` from `tally`, inside `save_tallies`.

    Only `pattern` changes if the item is closed, or is in review for a reason other than its votes. An accepted
    majority is withdrawn if the votes that count no longer give it, or if evidence contradicts it.
    """
    item.pattern = tally.pattern
    if (item.is_closed and not _has_lost_majority(item, tally)) or item.reason in _FORCED_REVIEW_REASONS:
        return
    item.basis, item.reason, item.labels, item.votes_wanted = "", "", NO_VERDICT, tally.votes_wanted
    if tally.votes_wanted:
        item.status = Item.Status.OPEN
    elif tally.consensus is None:
        item.status, item.reason = Item.Status.REVIEW, Item.Reason.DISAGREEMENT
    elif item.contradicted and not tally.consensus.error:
        item.status, item.reason = Item.Status.REVIEW, Item.Reason.EVIDENCE
    elif tally.is_spot_checked:
        item.status, item.reason = Item.Status.REVIEW, Item.Reason.SPOT_CHECK
    else:
        item.status, item.basis, item.labels = Item.Status.SETTLED, Item.Basis.CONSENSUS, tally.consensus


def _has_lost_majority(item: Item, tally: Tally) -> bool:
    if item.basis != Item.Basis.MAJORITY or item.fate:
        return False
    is_supported = tally.majority is not None and tally.majority.codes == item.labels.codes
    return not is_supported or (item.contradicted and not item.labels.error)


def apply_skip_count(item: Item, skip_count: int) -> None:
    """Send the open `item` to review if `skip_count` has reached the batch's limit."""
    if item.status == Item.Status.OPEN and skip_count >= item.batch.skip_limit:
        _save_state(item, status=Item.Status.REVIEW, reason=Item.Reason.SKIPPED, votes_wanted=0)
        record_event(None, Topic.DECISION, gettext_noop("Sent an often skipped item to review"), item=item)


def apply_evidence(contradicted_by_id: dict[int, bool]) -> list[int]:
    """Store whether evidence contradicts each item. Return the ids whose value changed: settle those again.

    A verdict of "correct" from an import or a fix goes to review while evidence contradicts it. The item keeps its
    `basis` there, so it stays closed to votes. A decision stands, as does a fix that was accepted despite its evidence.
    """
    changed_ids: dict[bool, list[int]] = {True: [], False: []}
    withdrawn_verdicts = []
    items = list(lock_items(Item.objects.filter(pk__in=contradicted_by_id)).defer("traits"))
    for item in items:
        is_contradicted = contradicted_by_id[item.pk]
        if is_contradicted != item.contradicted:
            changed_ids[is_contradicted].append(item.pk)
        is_unchecked = item.basis == Item.Basis.IMPORT or (item.basis == Item.Basis.FIX and not item.contradicted)
        if is_contradicted and is_unchecked and item.status == Item.Status.SETTLED and not item.labels.error:
            withdrawn_verdicts.append(WithdrawnVerdict(item.pk, item.basis, item.labels, item.gold, item.precedent))
        elif not is_contradicted and item.basis and item.reason == Item.Reason.EVIDENCE:
            _reinstate_verdict(item)
    for is_contradicted, item_ids in changed_ids.items():
        Item.objects.filter(pk__in=item_ids).update(contradicted=is_contradicted)
    if withdrawn_verdicts:
        _withdraw_verdicts(items[0].batch_id, withdrawn_verdicts, None, _CONTRADICTED, {}, reason=Item.Reason.EVIDENCE)
    return changed_ids[True] + changed_ids[False]


def _reinstate_verdict(item: Item) -> None:
    if verdict := get_withdrawn_verdict(item):
        _save_state(item, status=Item.Status.SETTLED, reason="", **verdict.labels.to_columns())
        summary = gettext_noop("Evidence no longer contradicts a verdict")
        record_event(None, Topic.DECISION, summary, item=item, **verdict.labels._asdict())
        _restore_gold_and_precedent(item, verdict, None)


# Review


def get_revision(item: Item) -> int:
    """Return the id of the latest history entry about the review of `item`, or 0. It reveals no label."""
    return _list_review_events(item).values_list("pk", flat=True).last() or 0


def check_item_revision(item: Item, revision: Revision | None) -> None:
    """Raise RevisionConflictError, naming the latest change, if `revision` of the locked `item` is stale."""
    if revision is None or not is_stale_revision(revision, current_revision := get_revision(item)):
        return
    event = _list_review_events(item).select_related("actor").last()
    if event is None:
        raise RevisionConflictError(_("This item has no such revision."), revision=current_revision)
    values = {"change": _(event.summary), "actor": event.actor.username if event.actor else "MathVet"}
    message = _("This item has changed since you opened it: %(change)s (%(actor)s).") % values
    raise RevisionConflictError(message, revision=current_revision, values=values)


def _list_review_events(item: Item) -> QuerySet[Event]:
    # An exclusion, because with `topic = ...` the planner may scan the index of all decisions instead of the item's.
    return Event.objects.filter(item_id=item.pk).exclude(topic__in=_NON_REVIEW_TOPICS).order_by("id")


def check_in_review(item: Item) -> None:
    if item.status != Item.Status.REVIEW or item.fate:
        raise ConflictError(_("This item is not in review. Send it to review first."))


def apply_decision(item: Item, labels: Labels, note: str, *, by: User) -> None:
    """Settle `item` with `labels`, or mark it unresolved if they are NO_VERDICT.

    If they confirm the verdict that was withdrawn, the item is gold or a precedent again.
    """
    check_in_review(item)
    withdrawn_verdict = get_withdrawn_verdict(item)
    if labels == NO_VERDICT:
        status, summary = Item.Status.UNRESOLVED, gettext_noop("Marked an item unresolved")
    else:
        status, summary = Item.Status.SETTLED, gettext_noop("Decided an item")
    _save_state(item, status=status, basis=Item.Basis.DECISION, reason="", **labels.to_columns())
    previous = withdrawn_verdict.labels._asdict() if withdrawn_verdict else {}
    record_event(by, Topic.DECISION, summary, item=item, **labels._asdict(), note=note, previous=previous)
    if withdrawn_verdict and labels != NO_VERDICT and labels.faults == withdrawn_verdict.labels.faults:
        _restore_gold_and_precedent(item, withdrawn_verdict, by)


def apply_majorities(batch: Batch, verdicts_by_id: dict[int, Labels], *, by: User, **details: Any) -> None:
    """Settle the locked items with their majority's labels. Each must be in review because its votes disagree."""
    items = Item.objects.filter(pk__in=verdicts_by_id)
    if items.exclude(reason=Item.Reason.DISAGREEMENT, fate="").exists():
        raise ConflictError(_("This item is not in review. Send it to review first."))
    state = {"status": Item.Status.SETTLED, "basis": Item.Basis.MAJORITY, "reason": ""}
    states_by_id = {item_id: state | labels.to_columns() for item_id, labels in verdicts_by_id.items()}
    _save_states(batch, states_by_id, by, gettext_noop("Accepted the majority"), details)


def take_snapshots(items: QuerySet[Item]) -> dict[int, Snapshot]:
    """Return the state of the locked `items`, by id, for `restore_snapshots`."""
    return {values.pop("pk"): values for values in items.values("pk", *_SNAPSHOT_COLUMNS)}


def restore_snapshots(batch: Batch, snapshots: dict[int, Snapshot], *, by: User, **details: Any) -> list[int]:
    """Undo a bulk action on the locked items, and return the ids of those restored. Settle them again afterwards.

    A verdict of "correct" that evidence has contradicted since is not restored. Neither is a precedent over the limit.
    """
    contradicted_ids = set(Item.objects.filter(pk__in=snapshots, contradicted=True).values_list("pk", flat=True))
    precedent_capacity = MAX_PRECEDENTS - Item.objects.filter(batch=batch, precedent=True).count()
    states_by_id = {}
    for item_id, snapshot in snapshots.items():
        state = NO_VERDICT.to_columns() | snapshot
        labels, was_contradicted = Labels._make(map(state.get, LABEL_COLUMNS)), state.pop("contradicted")
        if item_id in contradicted_ids and not was_contradicted and labels.is_judged and not labels.error:
            continue
        state["precedent"] = state["precedent"] and precedent_capacity > 0
        precedent_capacity -= state["precedent"]
        states_by_id[item_id] = state
    _save_states(batch, states_by_id, by, gettext_noop("Undid a bulk action"), details)
    return list(states_by_id)


def _save_states(
    batch: Batch, states_by_id: dict[int, dict[str, Any]], by: User, summary: str, details: dict[str, Any]
) -> None:
    """Write each item's columns, with one UPDATE per distinct state, and a history entry with both verdicts."""
    rows = Item.objects.filter(pk__in=states_by_id).values_list("pk", *LABEL_COLUMNS)
    old_labels_by_id = {item_id: Labels(*labels) for item_id, *labels in rows}
    ids_by_state, events = defaultdict(list), []
    for item_id, state in states_by_id.items():
        ids_by_state[tuple(state.items())].append(item_id)
        values = Labels._make(map(state.get, LABEL_COLUMNS))._asdict() | details
        if old_labels_by_id[item_id].is_judged:
            values["previous"] = old_labels_by_id[item_id]._asdict()
        events.append(
            Event(actor=by, topic=Topic.DECISION, summary=summary, batch_id=batch.pk, item_id=item_id, details=values)
        )
    for columns, item_ids in ids_by_state.items():
        Item.objects.filter(pk__in=item_ids).update(**dict(columns))
    Event.objects.bulk_create(events)


def send_to_review(batch: Batch, items: QuerySet[Item], *, by: User | None, **details: Any) -> list[WithdrawnVerdict]:
    """Lock `items`, withdraw their verdicts and put them in review. Return the previous state of each moved item.

    Fixed and dropped items are not changed, because their fix is based on that verdict.
    """
    check_not_archived(batch)
    eligible_items = batch.items.filter(pk__in=items.values("pk"), fate="").exclude(status=Item.Status.REVIEW)
    rows = lock_items(eligible_items).values_list("pk", "basis", "gold", "precedent", *LABEL_COLUMNS)
    verdicts = [WithdrawnVerdict(pk, basis, Labels(*labels), gold, pinned) for pk, basis, gold, pinned, *labels in rows]
    _withdraw_verdicts(batch.pk, verdicts, by, _SENT_TO_REVIEW, details, reason=Item.Reason.SENT_BACK, basis="")
    return verdicts


def _withdraw_verdicts(
    batch_id: int,
    verdicts: Sequence[WithdrawnVerdict],
    by: User | None,
    summary: str,
    details: dict[str, Any],
    **values: str,
) -> None:
    review_state = {"status": Item.Status.REVIEW, "gold": False, "precedent": False, "votes_wanted": 0}
    for chunk in batched(verdicts, _UPDATE_CHUNK_SIZE):
        items = Item.objects.filter(pk__in=[verdict.item_id for verdict in chunk])
        items.update(**review_state, **values, **NO_VERDICT.to_columns())
        Event.objects.bulk_create(
            Event(
                actor=by,
                topic=Topic.DECISION,
                summary=summary,
                batch_id=batch_id,
                item_id=verdict.item_id,
                details={"basis": verdict.basis, **verdict.labels._asdict(), **details}
                | {column: True for column in ("gold", "precedent") if getattr(verdict, column)},
            )
            for verdict in chunk
        )


def get_withdrawn_verdict(item: Item) -> WithdrawnVerdict | None:
    """Return the state that `item` had before its current review, or None if votes or skips caused that review."""
    if item.reason != Item.Reason.SENT_BACK and not (item.reason == Item.Reason.EVIDENCE and item.basis):
        return None
    event = Event.objects.filter(item_id=item.pk, summary__in=[_SENT_TO_REVIEW, _CONTRADICTED]).order_by("id").last()
    if event is None:
        return None
    details = event.details
    labels = Labels._make(map(details.get, Labels._fields))
    return WithdrawnVerdict(item.pk, details["basis"], labels, "gold" in details, "precedent" in details)


def _restore_gold_and_precedent(item: Item, verdict: WithdrawnVerdict, by: User | None) -> None:
    set_gold(item, verdict.gold, by=by)
    set_precedent(item, verdict.precedent and _has_precedent_capacity(item), by=by)


def set_gold(item: Item, is_gold: bool, *, by: User | None, revision: Revision | None = None) -> None:
    if item.gold == is_gold:
        return
    check_item_revision(item, revision)
    if is_gold and not item.has_firm_verdict:
        raise ConflictError(_("Only an item that a reviewer has decided can be gold."))
    if is_gold and item.precedent:
        raise ConflictError(_("This item is a precedent, so everyone can read its labels. It cannot be gold."))
    _save_state(item, gold=is_gold)
    summary = gettext_noop("Marked an item as gold") if is_gold else gettext_noop("Took an item out of the gold set")
    record_event(by, Topic.DECISION, summary, item=item)


def set_precedent(item: Item, is_pinned: bool, *, by: User | None, revision: Revision | None = None) -> None:
    if item.precedent == is_pinned:
        return
    check_item_revision(item, revision)
    if is_pinned and not item.has_firm_verdict:
        raise ConflictError(_("Only an item that a reviewer has decided can be a precedent."))
    if is_pinned and item.gold:
        raise ConflictError(_("A gold item's labels must stay hidden. Take it out of the gold set first."))
    if is_pinned and not _has_precedent_capacity(item):
        raise ConflictError(
            _("A batch can have up to %(limit)d precedents. Unpin one first.") % {"limit": MAX_PRECEDENTS}
        )
    _save_state(item, precedent=is_pinned)
    summary = gettext_noop("Pinned a precedent") if is_pinned else gettext_noop("Unpinned a precedent")
    record_event(by, Topic.DECISION, summary, item=item)


def _has_precedent_capacity(item: Item) -> bool:
    return Item.objects.filter(batch=item.batch_id, precedent=True).count() < MAX_PRECEDENTS


# Versions. The caller holds `lock_row`, and `details` go into the history entry.


def check_current(item: Item) -> None:
    if item.fate == Item.Fate.DROPPED:
        raise ConflictError(_("This item was dropped. A reviewer can undo that on the item's page."))
    if item.fate:
        raise ConflictError(_("Another version has replaced this one. Fix the current version instead."))


def add_version(
    item: Item, verdict: Labels | None, *, presence: dict[str, bool], overrides_evidence: bool, by: User, **details: Any
) -> Item:
    """Replace `item` with the next version of its row, and return that version. The caller stores its Content.

    It is settled with `verdict`, or open if that is None. With `overrides_evidence`, `by` accepted the verdict although
    evidence contradicts it, so that evidence does not send it to review. `presence` holds its PRESENCE_COLUMNS.
    """
    check_current(item)
    last_version = item.versions.aggregate(last_version=Max("version"))["last_version"]
    new_item = Item(batch=item.batch, row=item.row, version=last_version + 1, traits=item.traits, **presence)
    if verdict is None:
        new_item.votes_wanted = item.batch.raters
    else:
        new_item.status, new_item.basis, new_item.labels = Item.Status.SETTLED, Item.Basis.FIX, verdict
        new_item.contradicted = overrides_evidence
    new_item.save()
    _retire_item(item, Item.Fate.FIXED)
    record_event(by, Topic.FIX, gettext_noop("Accepted a fix"), item=item, **details)
    return new_item


def drop_item(item: Item, *, by: User, **details: Any) -> None:
    check_current(item)
    _retire_item(item, Item.Fate.DROPPED)
    record_event(by, Topic.FIX, gettext_noop("Dropped an item"), item=item, **details)


def restore_item(item: Item, successor_id: int | None, *, by: User, **details: Any) -> Item | None:
    """Make the fixed or dropped `item` current again. Retire and return the version `successor_id` that replaced it.

    The caller must settle `item` again, because its votes or the batch's settings may have changed since.
    """
    successor = lock_items(item.versions).filter(pk=successor_id).first() if successor_id else None
    if item.fate != (Item.Fate.FIXED if successor else Item.Fate.DROPPED) or (successor and successor.fate):
        raise ConflictError(_("The version that this fix made was since fixed or dropped. Revert that first."))
    if successor:
        _retire_item(successor, Item.Fate.FIXED)
    _save_state(item, fate="")
    summary = gettext_noop("Reverted a fix") if successor else gettext_noop("Brought back a dropped item")
    record_event(by, Topic.FIX, summary, item=item, **details)
    return successor


def _retire_item(item: Item, fate: Item.Fate) -> None:
    """Keep the votes and the verdict of `item`. If it is open, it becomes unresolved and needs no more votes."""
    status = Item.Status.UNRESOLVED if item.status == Item.Status.OPEN else item.status
    _save_state(item, fate=fate, status=status, votes_wanted=0)


def _save_state(item: Item, **values: Any) -> None:
    for column, value in values.items():
        setattr(item, column, value)
    item.save(update_fields=list(values))
