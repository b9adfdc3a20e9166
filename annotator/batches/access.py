"""Access control for batches and items. An inaccessible one raises the same NotFoundError as a nonexistent one."""

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from annotator.batches.models import Batch, Member
from mathvet.accounts.models import User
from mathvet.errors import ConflictError, NotFoundError


def list_visible_batches(user: User) -> QuerySet[Batch]:
    if user.is_admin:
        return Batch.objects.all()
    member_batch_ids = Member.objects.filter(user=user, named=True).values("batch")
    return Batch.objects.filter(Q(members_only=False) | Q(pk__in=member_batch_ids))


def can_view_batch(user: User | None, batch: Batch) -> bool:
    if user is None or user.is_admin or not batch.members_only:
        return True
    return batch.members.filter(user=user, named=True).exists()


def get_batch(user: User | None, name: str) -> Batch:
    """Return the batch named `name` if `user` can view it. `user` is None for the command line,
    which has full access.
    """
    batch = None if "\0" in name else Batch.objects.filter(name=name).first()
    if batch is None or not can_view_batch(user, batch):
        raise build_batch_not_found_error(name)
    return batch


def build_batch_not_found_error(name: str) -> NotFoundError:
    return NotFoundError(_("There is no batch named “%(name)s”.") % {"name": name})


def check_not_archived(batch: Batch) -> None:
    if batch.state == Batch.State.ARCHIVED:
        raise ConflictError(_("This batch is archived. An admin can make it active again in its settings."))


def gets_hidden_checks(user: User, batch: Batch) -> bool:
    """Return whether `batch` serves hidden checks to `user`.

    Such a user must not see the team's counts, which a vote on a check leaves unchanged, nor the row number of an item
    that they can vote on, because gold items are often imported as consecutive rows.
    """
    return batch.check_percent > 0 and not user.is_reviewer
