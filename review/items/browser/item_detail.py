"""The details of one item that are visible to a given user."""

from dataclasses import replace
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from annotator.batches.access import gets_hidden_checks
from annotator.batches.models import Batch
from annotator.items import lifecycle
from annotator.items.access import get_item
from annotator.items.models import Item
from annotator.labelling.visibility import (
    Access,
    RevealedItem,
    reveal_labels,
)
from mathvet.accounts.models import User
from mathvet.errors import NotFoundError
from mathvet.history.models import Event, Topic
from review.decisions.actions import filter_decidable_items, get_page_revision
from review.decisions.vote_groups import compare_votes
from review.fixes.access import get_readable_fixes
from review.fixes.models import UNEDITED_DRAFT
from review.items.history.entries import build_entries


class ItemDetail(NamedTuple):
    item: Item
    revealed: RevealedItem | None  # None if the labels are hidden
    row_shown: bool
    revision: int | None  # set for a reviewer who sees the labels


def load_item_for_user(user: User, item_id: int, access: Access = Access.BROWSE) -> ItemDetail:
    """Return the item, with its labels if `access` reveals them to `user`."""
    item = get_item(user, item_id)
    revealed = reveal_labels(user, [item], access).get(item.pk)
    if not (user.is_reviewer or revealed or item.servings.filter(user=user, served_at__isnull=False).exists()):
        raise NotFoundError(_("You were not served this item."))
    revision = lifecycle.get_revision(item) if revealed and user.is_reviewer else None
    return ItemDetail(item, revealed, bool(revealed) or not gets_hidden_checks(user, item.batch), revision)


def build_labels_context(revealed: RevealedItem) -> dict[str, Any]:
    """Return the votes, the current decision and the first wrong step of the item."""
    decision = revealed.item.decisions.filter(standing=True).select_related("reviewer").first()
    comparison = compare_votes(revealed.item.batch, revealed.votes)
    return {"comparison": comparison, "decision": decision, "marked_step": revealed.verdict.wrong_step}


def build_decision_context(item: Item, user: User) -> dict[str, Any]:
    """Return the revision for the decision form, or nothing if `user` may not decide `item`."""
    if not user.is_reviewer or item.batch.state == Batch.State.ARCHIVED:
        return {}
    is_decidable = filter_decidable_items(item.batch, user, Item.objects.filter(pk=item.pk)).exists()
    return {"decision_revision": get_page_revision(item)} if is_decidable else {}


def build_history_context(item: Item, user: User) -> dict[str, Any]:
    """Return the fixes and history entries of every version of `item` whose labels are visible to `user`."""
    visible_versions = [revealed.item for revealed in reveal_labels(user, item.versions, Access.BROWSE).values()]
    fixes = (
        get_readable_fixes(user)
        .filter(item__in=visible_versions)
        .exclude(UNEDITED_DRAFT)
        .select_related("author", "item")
    )
    events = Event.objects.filter(item_id__in=[version.pk for version in visible_versions] if user.is_reviewer else [])
    entries = build_entries(events.order_by("id"))
    if not user.is_admin:
        entries = [replace(entry, actor=_("An annotator")) if entry.topic == Topic.VOTE else entry for entry in entries]
    return {"fixes": fixes.order_by("pk"), "entries": entries}
