"""Reviewer actions on a fix: accept, send back and revert."""

from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.items import lifecycle
from annotator.items.models import Item
from mathvet.accounts.models import User
from mathvet.errors import ConflictError, ForbiddenError, UserError
from mathvet.revisions import Revision
from mathvet.roles import Role, check_role
from review.fixes import versions
from review.fixes.checks import get_check_results, get_latest_audit
from review.fixes.drafts import check_addresses_verdict, propose_drop
from review.fixes.models import UNEDITED_DRAFT, Fix
from review.fixes.transitions import build_event_details, lock_fix, save_fix_state, transition_fix
from sandbox.verifiers.generation.actions import refresh_generated_task
from sandbox.verifiers.tasks.actions import set_current_bundle
from sandbox.verifiers.tasks.models import Bundle, Task


def can_accept_fix(fix: Fix, user: User) -> bool:
    """Return whether `user` may accept `fix`. A drop adds no text and is reversible, so it needs no second reviewer."""
    return user.is_reviewer and (fix.author != user or fix.drops or fix.batch.self_review)


@transaction.atomic
def accept_fix(fix: Fix, reviewer: User, *, reason: str = "", revision: int | None = None) -> Fix:
    check_role(reviewer, Role.REVIEWER)
    fix = lock_fix(fix, revision, (Fix.State.PROPOSED,))
    if not can_accept_fix(fix, reviewer):
        raise ForbiddenError(_("You wrote this fix, so another reviewer must accept it."))
    if fix.changed_fields and not fix.changes_task:
        refresh_generated_task(fix.item, fix.fixed_text.question, fix.fixed_text.reference_answer)
    check_addresses_verdict(fix)
    is_contradicted = _check_evidence(fix, reason)
    if fix.changes_task:
        audited_bundle = _get_audited_bundle(fix, reason)
        set_current_bundle(_lock_task(fix, fix.base_bundle_id), audited_bundle)
    fix.reviewer = reviewer
    if fix.changed_fields:
        fix.result = versions.add_version(fix, reviewer, reason, overrides_evidence=is_contradicted)
        save_fix_state(fix, Fix.State.ACCEPTED, reviewer, reason)
    elif fix.drops:
        lifecycle.drop_item(fix.item, by=reviewer, **build_event_details(fix, Fix.State.ACCEPTED, reason))
        save_fix_state(fix, Fix.State.ACCEPTED, reviewer, reason)
    else:
        transition_fix(fix, Fix.State.ACCEPTED, reviewer, gettext_noop("Accepted a fix"), reason)
    _mark_stale_fixes(fix, fix.item if fix.item.fate else None)
    return fix


def _check_evidence(fix: Fix, reason: str) -> bool:
    """Return whether evidence contradicts the new text of `fix`. Raise UserError if it does, or if it is missing,
    unless `reason` is given.

    Missing evidence is gathered for the new version, and sends that to review if it contradicts it.
    """
    if not fix.changed_fields:
        return False
    checks = get_check_results(fix)
    flags = checks.evidence.flags if checks.evidence else []
    if flags and not reason.strip():
        message = _("The evidence contradicts this fix: %(flags)s. To accept it all the same, say why.")
        raise UserError(message % {"flags": ", ".join(flag.label for flag in flags)})
    if checks.lacks_evidence and not reason.strip():
        raise ConflictError(
            _("The check of this answer has not finished. Try again when it has, or say why you accept it unchecked.")
        )
    return bool(flags)


def _get_audited_bundle(fix: Fix, reason: str) -> Bundle:
    audit = get_latest_audit(fix.bundle_id)
    if audit is None:
        raise ConflictError(_("This version of the task has not been audited. Probe it first."))
    if audit.unsupported and not reason.strip():
        raise UserError(_("The sandbox could not run this task. To accept it all the same, say why."))
    if audit.findings and not reason.strip():
        findings = ", ".join(finding.label for finding in audit.findings)
        raise UserError(
            _("The task still has findings: %(findings)s. To accept it all the same, say why.") % {"findings": findings}
        )
    return audit.bundle


def _lock_task(fix: Fix, expected_digest: str | None) -> Task:
    task = Task.objects.select_for_update().get(batch=fix.batch_id, row=fix.item.row)
    if task.current_id != expected_digest:
        raise ConflictError(_("A later fix has changed this task. Revert that one first."))
    return task


def _mark_stale_fixes(fix: Fix, retired_item: Item | None) -> None:
    """Mark as STALE the active fixes that are based on `retired_item` or on the task that `fix` replaced."""
    is_superseded = Q(item=retired_item) if retired_item else Q(pk__in=[])
    if fix.changes_task:
        is_superseded |= Q(base_bundle__isnull=False)
    stale_fixes = Fix.objects.filter(is_superseded, item__in=fix.item.versions, state__in=Fix.ACTIVE_STATES)
    stale_fixes.filter(UNEDITED_DRAFT).update(state=Fix.State.STALE)  # no history entry: nothing was written
    for stale_fix in stale_fixes.select_related("item"):
        transition_fix(stale_fix, Fix.State.STALE, None, gettext_noop("A fix went out of date"))


@transaction.atomic
def drop_item(item: Item, user: User, reason: str, *, revision: Revision | None = None) -> Fix:
    """Drop `item` immediately if `user` is a reviewer; otherwise propose the drop. `revision` is the item's."""
    fix = propose_drop(item, user, reason)
    if not user.is_reviewer:
        return fix
    lifecycle.check_item_revision(item, revision)
    return accept_fix(fix, user)


@transaction.atomic
def send_back_fix(fix: Fix, reviewer: User, comment: str, *, revision: int | None = None) -> Fix:
    check_role(reviewer, Role.REVIEWER)
    fix = lock_fix(fix, revision, (Fix.State.PROPOSED,))
    if not comment.strip():
        raise UserError(_("Say what the author should change."))
    fix.reviewer = reviewer
    transition_fix(fix, Fix.State.SENT_BACK, reviewer, gettext_noop("Sent a fix back"), comment)
    return fix


@transaction.atomic
def revert_fix(fix: Fix, reviewer: User, reason: str = "", *, revision: int | None = None) -> Fix:
    """Restore what `fix` replaced or dropped. The version that it created is kept, with its votes."""
    check_role(reviewer, Role.REVIEWER)
    fix = lock_fix(fix, revision, (Fix.State.ACCEPTED,))
    retired_version = None
    if fix.result_id or fix.drops:
        retired_version = versions.restore_item(fix, reviewer, reason)
        save_fix_state(fix, Fix.State.REVERTED, reviewer, reason)
    else:
        transition_fix(fix, Fix.State.REVERTED, reviewer, gettext_noop("Reverted a fix"), reason)
    if fix.base_bundle:
        set_current_bundle(_lock_task(fix, fix.bundle_id), fix.base_bundle)
    elif retired_version:
        refresh_generated_task(retired_version, fix.original_text.question, fix.original_text.reference_answer)
    _mark_stale_fixes(fix, retired_version)
    return fix
