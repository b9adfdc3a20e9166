"""Locking and state transitions of a fix. Each transition adds a comment to its thread and an event to the history."""

from typing import Any

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.batches.access import check_not_archived
from annotator.items import lifecycle
from annotator.labelling.submission import validate_note
from mathvet.accounts.models import User
from mathvet.errors import ConflictError, NotFoundError, UserError
from mathvet.history.models import Topic, record_event
from mathvet.revisions import Revision, RevisionConflictError, is_stale_revision
from review.fixes.models import Comment, Fix


def lock_fix(fix: Fix, revision: int | None = None, states: tuple[str, ...] = Fix.ACTIVE_STATES) -> Fix:
    item = lifecycle.lock_row(fix.item)
    locked_fix = Fix.objects.filter(pk=fix.pk).first()
    if locked_fix is None:
        raise NotFoundError(_("There is no such fix."))
    locked_fix.item, locked_fix.batch = item, item.batch
    if locked_fix.state == Fix.State.STALE and Fix.State.STALE not in states:
        raise ConflictError(_("The item was changed while this fix was under way. The fix is kept on the item's page."))
    if locked_fix.state not in states:
        raise ConflictError(
            _("This cannot be done to a fix that is “%(state)s”.") % {"state": locked_fix.get_state_display()}
        )
    check_fix_revision(locked_fix, revision)
    return locked_fix


def check_fix_revision(fix: Fix, revision: Revision | None) -> None:
    if not is_stale_revision(revision, fix.revision):
        return
    message = _(
        "This fix was edited in another place since you opened it, and is now at revision %(revision)d, by %(name)s. "
        "Open it in a new tab to see that."
    ) % {"revision": fix.revision, "name": fix.attribution}
    values = fix.fixed_text._asdict() | {"note": fix.note, "files": fix.file_changes, "state": fix.state}
    raise RevisionConflictError(message, revision=fix.revision, values=values)


def transition_fix(fix: Fix, state: Fix.State, by: User | None, summary: str, comment: str = "") -> None:
    details = build_event_details(fix, state, comment)
    save_fix_state(fix, state, by, comment)
    record_event(by, Topic.FIX, summary, item=fix.item, **details)


def save_fix_state(fix: Fix, state: Fix.State, by: User | None, comment: str) -> None:
    """Like `transition_fix`, for a transition that changes the item: the lifecycle writes its history entry."""
    fix.state, fix.updated_at = state, timezone.now()
    fix.save(update_fields=["state", "updated_at", "reviewer", "result"])
    Comment.objects.create(fix=fix, author=by, state=state, text=validate_note(comment))


def build_event_details(fix: Fix, state: Fix.State, comment: str) -> dict[str, Any]:
    """Return the details of the transition of `fix` to `state`. Call it before `save_fix_state`."""
    details = {"fix": fix.pk, "fix_state": state, "previous": {"fix_state": fix.state}}
    return details | ({"comment": comment} if comment else {})


@transaction.atomic
def add_comment(fix: Fix, user: User, text: str) -> Comment:
    check_not_archived(fix.batch)
    if not validate_note(text).strip():
        raise UserError(_("Write the comment first."))
    record_event(user, Topic.FIX, gettext_noop("Commented on a fix"), item=fix.item, fix=fix.pk, comment=text)
    return Comment.objects.create(fix=fix, author=user, text=text)
