"""Reasons to skip a repair that could be generated. Checked when it is offered, and again when it is accepted."""

from collections.abc import Sequence

from django.utils.translation import gettext as _

from annotator.batches.models import Batch
from annotator.items.models import Item
from review.fixes.models import Fix
from sandbox.verifiers.tasks.models import Audit, Task


def get_blockers(batch: Batch, tasks: Sequence[Task]) -> dict[int, str]:
    """Return, by row, the reason why each blocked task in `tasks` must not be repaired."""
    items = batch.get_items_by_rows(task.row for task in tasks)
    # Filter states in Python: with them in the query, SQLite would scan all the batch's items or fixes on each call.
    columns = ("item__row", "state", "base_bundle", "author__username", "model_name")
    fixes = Fix.objects.filter(item__in=items).values_list(*columns)
    message = _("%(name)s has a fix to this task under way. It must be accepted or discarded first.")
    active_fix_blockers = {
        row: message % {"name": username}
        for row, state, base_digest, username, _model_name in fixes
        if base_digest and state in Fix.ACTIVE_STATES
    }
    current_digests = {task.row: task.current_id for task in tasks}
    reverted_blockers = {
        row: _("Its repair was reverted. To repair it after all, use its fix editor.")
        for row, state, base_digest, username, model_name in fixes
        if state == Fix.State.REVERTED and base_digest == current_digests[row] and not (username or model_name)
    }
    dropped_rows = [row for row, fate in items.values_list("row", "fate") if fate == Item.Fate.DROPPED]
    return reverted_blockers | active_fix_blockers | dict.fromkeys(dropped_rows, _("The item was dropped."))


def get_audit_blocker(audit: Audit) -> str:
    """Return why `audit` blocks the repair, or "" if the repaired task ran without findings."""
    if audit.unsupported:
        return _("The sandbox cannot run the repaired task. %(reason)s") % {"reason": audit.unsupported}
    if audit.findings:
        findings = ", ".join(finding.label for finding in audit.findings)
        return _("The repaired task still has findings: %(findings)s.") % {"findings": findings}
    return ""
