"""Creates and restores the versions of a row. The current version is the only one whose `fate` is not `fixed`."""

from annotator.items import lifecycle
from annotator.items.models import Content, Item
from annotator.labelling.models import Serving
from annotator.labelling.settling import resettle_items
from annotator.labelling.visibility import lock_existing_votes
from annotator.taxonomy import (
    Side,
    build_correct_labels,
    build_presence_values,
    list_batch_sides,
    list_text_sides,
)
from mathvet.accounts.models import User
from mathvet.jobs.actions import start_job
from review.fixes.models import Fix
from review.fixes.transitions import build_event_details
from sandbox.evidence.actions import has_checkable_content
from sandbox.evidence.jobs import gather_item_evidence


def get_current_version(item: Item) -> Item:
    return item.versions.select_related("batch", "content").exclude(fate=Item.Fate.FIXED).get()


def needs_votes(fix: Fix) -> bool:
    """Return whether the version that `fix` creates must be voted on.

    It must if the old version had no verdict, or if the text of a side's prerequisite changed: that side has not been
    judged against the new text.
    """
    changed_fields = fix.changed_fields
    return fix.item.status != Item.Status.SETTLED or any(
        side.prerequisite and side.prerequisite.text_field in changed_fields for side in _list_fixed_sides(fix)
    )


def _list_fixed_sides(fix: Fix) -> list[Side]:
    return list_text_sides(fix.fixed_text, list_batch_sides(fix.item.batch))


def add_version(fix: Fix, reviewer: User, reason: str, *, overrides_evidence: bool) -> Item:
    old_item, text = fix.item, fix.fixed_text
    is_voted_on = needs_votes(fix)
    new_item = lifecycle.add_version(
        old_item,
        None if is_voted_on else build_correct_labels(_list_fixed_sides(fix)),
        presence=build_presence_values(text),
        overrides_evidence=overrides_evidence,
        by=reviewer,
        **build_event_details(fix, Fix.State.ACCEPTED, reason),
    )
    content = old_item.content
    Content.objects.create(
        item=new_item,
        question=text.question,
        answer=content.answer if fix.answer is None else fix.answer or None,
        reference_answer=content.reference_answer if fix.reference_answer is None else fix.reference_answer or None,
        # A changed answer is split into steps again. The old version keeps the steps that its labels refer to.
        fixed_steps=content.fixed_steps if fix.answer is None else None,
        source_id=content.source_id,
        source=content.source,
    )
    if fix.author_id and not (old_item.batch.self_review and is_voted_on):
        # Prevent the author from voting on their own text.
        Serving.objects.create(item=new_item, batch=old_item.batch, user_id=fix.author_id, state=Serving.State.SEEN)
    if has_checkable_content(text.answer, text.reference_answer):
        start_job(gather_item_evidence, by=None, batch=old_item.batch, item_id=new_item.pk)
    return new_item


def restore_item(fix: Fix, reviewer: User, reason: str) -> Item | None:
    """Make the item that `fix` replaced or dropped current again. Return the version that this retires, if any."""
    details = build_event_details(fix, Fix.State.REVERTED, reason)
    retired_version = lifecycle.restore_item(fix.item, fix.result_id, by=reviewer, **details)
    lock_existing_votes([fix.item.pk])
    resettle_items(fix.item.batch, [fix.item.pk])
    return retired_version
