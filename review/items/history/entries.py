"""Builds and filters history entries for display."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from annotator.batch_settings.actions import BATCH_DELETED
from annotator.batches.models import Batch
from annotator.items.models import Item
from annotator.labelling.visibility import (
    Access,
    reveal_labels,
)
from annotator.taxonomy import PRIMARY_SIDE, Labels
from mathvet.accounts.models import User
from mathvet.history.models import Event, Topic
from review.items.history.details import COMMENT_KEYS, Detail, iter_details


@dataclass(frozen=True)
class HistoryEntry:
    id: int
    at: datetime
    actor: str | None
    topic: str
    summary: str
    batch: str | None  # None if the batch was deleted
    item: Item | None
    details: dict[str, Any]
    deleted_batch: str | None  # the last name of the batch, if it was deleted

    @property
    def labels(self) -> Labels | None:
        return None if self._is_withdrawal else self._parse_labels(self.details)

    @property
    def old_labels(self) -> Labels | None:
        labels = self._parse_labels(self.details if self._is_withdrawal else self.details.get("previous", {}))
        return labels if labels != self.labels else None

    @property
    def comment(self) -> str:
        return _get_comment(self.details)

    @property
    def old_comment(self) -> str:
        comment = _get_comment(self.details.get("previous", {}))
        return comment if comment != self.comment else ""

    @property
    def listed_details(self) -> list[Detail]:
        return list(iter_details(self.topic, self.details))

    @property
    def _is_withdrawal(self) -> bool:
        """Whether the entry withdrew a verdict. Its labels and `basis` are then those of the old verdict."""
        return self.topic == Topic.DECISION and "basis" in self.details

    def _parse_labels(self, values: dict[str, Any]) -> Labels | None:
        has_labels = self.topic in (Topic.VOTE, Topic.DECISION) and values.get(PRIMARY_SIDE.name) in PRIMARY_SIDE.codes
        return Labels._make(map(values.get, Labels._fields)) if has_labels else None


def _get_comment(values: dict[str, Any]) -> str:
    return next(filter(None, map(values.get, COMMENT_KEYS)), "")


class HistoryFilterForm(forms.Form):
    topic = forms.ChoiceField(label=_("Topic"), choices=[("", _("Any")), *Topic.choices], required=False)
    actor = forms.ModelChoiceField(
        User.objects.order_by("username"), label=_("Person"), empty_label=_("Any"), required=False
    )
    batch = forms.ModelChoiceField(
        Batch.objects.order_by("name"), to_field_name="name", label=_("Batch"), empty_label=_("Any"), required=False
    )
    start = forms.IntegerField(min_value=0, max_value=2**63 - 1, required=False)


def build_entries(events: Iterable[Event]) -> list[HistoryEntry]:
    events = list(events)
    users = User.objects.only("username").in_bulk({event.actor_id for event in events})
    batch_names = dict(Batch.objects.filter(pk__in={event.batch_id or 0 for event in events}).values_list("pk", "name"))
    deleted_names = _get_deleted_batch_names(
        {event.batch_id for event in events if event.batch_id} - batch_names.keys()
    )
    items = Item.objects.only("batch", "row", "version").in_bulk({event.item_id for event in events})
    return [
        HistoryEntry(
            event.pk,
            event.at,
            users[event.actor_id].username if event.actor_id else None,
            event.topic,
            gettext(event.summary),
            batch_names.get(event.batch_id or 0),
            items.get(event.item_id),
            event.details,
            deleted_names.get(event.batch_id),
        )
        for event in events
    ]


def _get_deleted_batch_names(batch_ids: set[int]) -> dict[int | None, str]:
    if not batch_ids:
        return {}
    # Not filtered by `batch_ids`: the batch index would scan one event per vote.
    deletions = Event.objects.filter(topic=Topic.SETTINGS, summary=BATCH_DELETED).values_list("batch_id", "details")
    return {batch_id: details["name"] for batch_id, details in deletions if batch_id in batch_ids}


def get_history_page(admin: User, filters: dict[str, Any], page_size: int) -> tuple[list[HistoryEntry], int | None]:
    """Return up to `page_size` entries, newest first, and the `start` of the next page or None.

    Entries are redacted for items on which `admin` could still vote.
    """
    lookups = {
        "topic": filters["topic"],
        "actor": filters["actor"],
        "batch_id": filters["batch"] and filters["batch"].pk,
        "pk__lte": filters["start"],
    }
    events = list(
        Event.objects.filter(**{name: value for name, value in lookups.items() if value}).order_by("-id")[
            : page_size + 1
        ]
    )
    entries = build_entries(events[:page_size])
    revealed = reveal_labels(admin, [entry.item for entry in entries if entry.item], Access.BROWSE)
    entries = [_redact_entry(entry) if entry.item and entry.item.pk not in revealed else entry for entry in entries]
    return entries, events[page_size].pk if len(events) > page_size else None


def _redact_entry(entry: HistoryEntry) -> HistoryEntry:
    """Remove from `entry` whatever could reveal its item's labels.

    A sandbox entry, such as a verifier repair, is unchanged. A vote entry keeps its item but loses its details. Any
    other entry loses both: for example, the existence of a fix reveals that the item was faulty.
    """
    if entry.topic == Topic.SANDBOX:
        return entry
    return replace(entry, details={}, item=entry.item if entry.topic == Topic.VOTE else None)
