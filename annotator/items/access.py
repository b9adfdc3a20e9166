"""Item lookup on behalf of a user."""

from django.utils.translation import gettext as _

from annotator.batches.access import can_view_batch
from annotator.items.models import IMPORT_COMMITTED, Item
from mathvet.accounts.models import User
from mathvet.errors import NotFoundError


def get_item(user: User, item_id: int) -> Item:
    """Return the item with its batch and content. Check labelling.visibility before showing its verdict."""
    item = Item.objects.select_related("batch", "content").filter(IMPORT_COMMITTED, pk=item_id).first()
    if item is None or not can_view_batch(user, item.batch):
        raise NotFoundError(_("There is no such item."))
    return item
