"""Access control for fixes: who may fix an item, and who may read a fix."""

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from annotator.batches.access import can_view_batch
from annotator.items.models import Item
from annotator.labelling.visibility import (
    can_request_labels,
    reveal_labels,
)
from mathvet.accounts.models import User
from mathvet.errors import ForbiddenError, NotFoundError
from review.fixes.models import Fix


def check_can_fix(user: User, item: Item) -> None:
    """Raise ForbiddenError if `user` is an annotator who can still vote on `item`. This records nothing."""
    if not can_request_labels(user, item):
        raise ForbiddenError(_("You could still vote on this item. Take the next item from the fix queue instead."))


def authorize_fixing(user: User, item: Item) -> None:
    """Check that `user` may fix `item`, and record that its labels were shown to them.

    Fixing reveals the labels, so a reviewer forfeits their vote, and an annotator who can still vote gets
    ForbiddenError. The message is the same for every item status, so that it leaks nothing.
    """
    check_can_fix(user, item)
    reveal_labels(user, [item])


def get_readable_fixes(user: User) -> QuerySet[Fix]:
    """Return all fixes for a reviewer, and only their own for an annotator.

    Another user's fix may become a version that the annotator votes on.
    """
    return Fix.objects.all() if user.is_reviewer else Fix.objects.filter(author=user)


def get_fix(user: User, fix_id: int) -> Fix:
    fix = get_readable_fixes(user).select_related("item__batch", "item__content", "author").filter(pk=fix_id).first()
    if fix is None or not can_view_batch(user, fix.item.batch):
        raise NotFoundError(_("There is no such fix."))
    fix.batch = fix.item.batch
    if not fix.is_bulk_repair:  # a repair concerns the verifier, so reading or reverting it costs no vote
        authorize_fixing(user, fix.item)
    return fix


def list_bulk_repairs(user: User, item: Item) -> list[Fix]:
    """Return the bulk repairs of the row of `item` that `user` may read. They reveal no label."""
    fixes = get_readable_fixes(user).filter(item__in=item.versions, author=None).select_related("item")
    return [fix for fix in fixes.order_by("pk") if fix.is_bulk_repair]
