"""A batch's guidelines, and the decided items that are pinned as precedents for a label."""

from django.db import transaction
from django.utils.text import Truncator
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.batches.access import check_not_archived
from annotator.batches.models import Batch
from annotator.items import lifecycle
from annotator.items.models import Item
from annotator.labelling.visibility import (
    Access,
    reveal_labels,
)
from mathvet.accounts.models import User
from mathvet.errors import TooLargeError
from mathvet.history.models import Topic, record_event
from mathvet.revisions import Revision, check_revision, compute_revision

MAX_GUIDELINES_LENGTH = 100_000


@transaction.atomic
def save_guidelines(batch: Batch, text: str, *, by: User, revision: Revision | None = None) -> None:
    """Replace the guidelines of `batch` with `text`. Their revision is `compute_revision` of their text."""
    check_not_archived(batch)
    if len(text) > MAX_GUIDELINES_LENGTH:
        raise TooLargeError(_("The guidelines can have up to %(limit)d characters.") % {"limit": MAX_GUIDELINES_LENGTH})
    current_text = Batch.objects.select_for_update(no_key=True).get(pk=batch.pk).guidelines
    if text != current_text:  # a repeated request is no conflict
        message = _describe_conflict(current_text, text)
        check_revision(revision, compute_revision(current_text), message, {"text": current_text})
    batch.guidelines = text
    batch.save(update_fields=["guidelines"])
    if text != current_text:
        summary = gettext_noop("Edited the guidelines")
        record_event(by, Topic.SETTINGS, summary, batch=batch, text=text, previous={"text": current_text})


def _describe_conflict(current_text: str, text: str) -> str:
    message = _("Someone changed the guidelines meanwhile. Open them in a new tab, and merge the two texts here.")
    kept_lines = set(text.splitlines())
    if lost_text := " ".join(line for line in current_text.splitlines() if line not in kept_lines).strip():
        message += " " + _("Yours would remove: “%(text)s”") % {"text": Truncator(lost_text).chars(300)}
    return message


@transaction.atomic
def set_precedent(item: Item, pinned: bool, *, by: User, revision: Revision | None = None) -> None:
    lifecycle.set_precedent(lifecycle.lock_item(item), pinned, by=by, revision=revision)


def list_precedents(batch: Batch, user: User) -> list[Item]:
    """Return the precedents that are visible to `user`, sorted by label. The page loads each note by its URL."""
    pinned_items = batch.item_set.filter(precedent=True).select_related("content").defer("content__source")
    items = [revealed.item for revealed in reveal_labels(user, pinned_items, Access.BROWSE).values()]
    return sorted(items, key=lambda item: (item.labels.error or ("", ""), item.row))
