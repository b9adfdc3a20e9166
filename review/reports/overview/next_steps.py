"""What remains to be done in a batch. Only in-memory counts and existence queries are used."""

from collections.abc import Iterator
from typing import NamedTuple

from django.urls import reverse
from django.utils.translation import gettext as _

from annotator.batches.models import Batch
from annotator.items.counts import BatchCounts
from annotator.items.queries import build_fault_query
from mathvet.accounts.models import User
from mathvet.templatetags.ui import format_number
from review.fixes.queue import FAULTY_TASK, SHOW_REVIEWABLE, get_queued_items, get_reviewable_proposals
from sandbox.verifiers.tasks.models import Task


class NextStep(NamedTuple):
    description: str
    button_text: str = ""  # empty if the user cannot take the step
    url: str = ""


def list_next_steps(user: User, counts: BatchCounts) -> list[NextStep]:
    """Return at least one step, the most urgent first."""
    batch = counts.batch
    if batch.state == Batch.State.ARCHIVED:
        description = _("This batch is archived. It can be read and exported.")
    elif not batch.size:
        description = _(
            "This batch has no items yet. They appear once an admin has added a file and its import has ended."
        )
        return [_build_admin_step(user, description, _("Add a file"), reverse("import-more", args=[batch.name]))]
    elif steps := list(_iter_work_steps(user, counts)):
        return steps
    else:
        description = _("Nothing is left to label, review or fix. An admin can export the batch.")
    return [_build_admin_step(user, description, _("Export"), reverse("exports", args=[batch.name]))]


def _build_admin_step(user: User, description: str, button_text: str, url: str) -> NextStep:
    return NextStep(description, button_text, url) if user.is_admin else NextStep(description)


def _iter_work_steps(user: User, counts: BatchCounts) -> Iterator[NextStep]:
    batch = counts.batch

    def build_url(url_name: str) -> str:
        return reverse(url_name, args=[batch.name])

    if counts.in_review:
        description = _("Items that need a reviewer's decision: %(count)s.") % {
            "count": format_number(counts.in_review)
        }
        yield NextStep(description, _("Review"), build_url("review"))
    if Task.objects.filter(batch=batch, state=Task.State.UNAUDITED).exists():
        yield NextStep(_("Some verifiers have not been audited."), _("Audit"), build_url("audit"))
    if counts.open and batch.state == Batch.State.ACTIVE:
        description = _("Votes still needed: %(count)s.") % {"count": format_number(counts.votes_wanted)}
        yield NextStep(description, _("Label"), build_url("label"))
    if get_reviewable_proposals(user, batch).exists():
        url = f"{build_url('fixes')}?show={SHOW_REVIEWABLE}"
        yield NextStep(_("Proposed fixes are waiting for review."), _("Review fixes"), url)
    if counts.count(build_fault_query()) or get_queued_items(batch, FAULTY_TASK).exists():
        yield NextStep(_("Faulty items need a fix."), _("Fix"), build_url("fixes"))
    if counts.open and batch.state == Batch.State.PAUSED:
        description = _("Labelling is paused. An admin can resume it in the settings.")
        yield _build_admin_step(user, description, _("Settings"), build_url("batch-settings"))
