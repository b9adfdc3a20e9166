"""Sandbox checks for a draft: the audit of its task, the evidence for its answer and the reward for its reference.

Results are keyed by the digest of the checked content, so an edited draft never shows a stale result.
"""

from typing import NamedTuple

from django.db import transaction
from django.utils.translation import gettext_noop

from mathvet.accounts.models import User
from mathvet.jobs.actions import cancel_jobs, start_job, wait_for_job
from mathvet.jobs.models import Job, Queue
from mathvet.jobs.registry import register_job
from mathvet.jobs.runner import Progress
from review.fixes.models import Fix
from review.fixes.transitions import lock_fix
from sandbox.evidence.actions import gather_evidence, get_stored_evidence, has_checkable_content
from sandbox.evidence.results import Evidence
from sandbox.verifiers.audit.actions import audit_bundle
from sandbox.verifiers.reward_functions.actions import check_draft, get_draft_result
from sandbox.verifiers.reward_functions.models import RewardFunction, RewardResult
from sandbox.verifiers.reward_functions.report import get_reward_function
from sandbox.verifiers.tasks.actions import get_item_task, get_latest_audits, store_bundle
from sandbox.verifiers.tasks.models import Audit, Bundle

EVIDENCE_TIMEOUT_SECONDS = 10


class CheckResults(NamedTuple):
    """The check results that are available for the current revision of a fix."""

    has_task: bool
    audit_before: Audit | None
    audit_after: Audit | None
    needs_evidence: bool
    evidence: Evidence | None
    needs_reward: bool = False
    reward: RewardResult | None = None

    @property
    def complete(self) -> bool:
        """Whether every check that applies has an up-to-date result."""
        results: list[Audit | Evidence | None] = [self.audit_before, self.audit_after] if self.has_task else []
        results += [self.evidence] if self.needs_evidence else []
        lacks_reward = self.needs_reward and self.reward is None
        return not lacks_reward and all(result and not result.out_of_date for result in results)

    @property
    def lacks_evidence(self) -> bool:
        """Whether the text can be checked and has no up-to-date evidence."""
        return self.needs_evidence and (self.evidence is None or self.evidence.out_of_date)


def get_check_results(fix: Fix) -> CheckResults:
    digest_before, digest_after = _get_bundle_digests(fix)
    question, *answers = fix.fixed_text
    needs_evidence = not fix.drops and has_checkable_content(*answers)
    evidence = get_stored_evidence(*answers) if needs_evidence else None
    function = _get_applicable_function(fix)
    return CheckResults(
        digest_before is not None,
        get_latest_audit(digest_before),
        get_latest_audit(digest_after),
        needs_evidence,
        evidence,
        function is not None,
        get_draft_result(function, fix.item, question, fix.fixed_text.reference_answer) if function else None,
    )


def _get_applicable_function(fix: Fix) -> RewardFunction | None:
    """Return the batch's reward function if it has one and `fix` sets a new reference."""
    return get_reward_function(fix.batch) if (fix.reference_answer or "").strip() and not fix.drops else None


def _get_bundle_digests(fix: Fix) -> tuple[str | None, str | None]:
    """Return the digests of the task bundle before and after `fix`."""
    if fix.changes_task or fix.drops:
        return fix.base_bundle_id, fix.bundle_id
    task = get_item_task(fix.item)
    return (task.current_id, task.current_id) if task else (None, None)


def get_latest_audit(digest: str | None) -> Audit | None:
    return get_latest_audits([digest]).get(digest) if digest else None


@transaction.atomic
def start_checks(fix: Fix, user: User | None) -> Job | None:
    """Start a job for the checks of `fix` that have no up-to-date result. Return None if there are none."""
    locked_fix = lock_fix(fix)
    if locked_fix.changes_task and locked_fix.bundle_id is None:
        locked_fix.bundle = store_bundle(locked_fix.files, locked_fix.base_bundle)
    checks = get_check_results(locked_fix)
    replaced_jobs = Job.objects.filter(pk=locked_fix.checking_id or 0)
    locked_fix.checking = None
    if not checks.complete or (checks.audit_after and checks.audit_after.unsupported):
        locked_fix.checking = start_job(check_fix, by=user, batch=locked_fix.batch, fix_id=fix.pk)
        # An existing job precedes the item in the lock order, so cancel it only after the item lock is released.
        transaction.on_commit(lambda: cancel_jobs(replaced_jobs))
    locked_fix.save(update_fields=["bundle", "checking"])
    fix.bundle_id, fix.checking = locked_fix.bundle_id, locked_fix.checking
    return locked_fix.checking


def wait_for_evidence(fix: Fix, user: User) -> None:
    """If the proposed `fix` lacks evidence, wait up to EVIDENCE_TIMEOUT_SECONDS for its checks, and start them unless
    they are active. Call it before `accept_fix`, outside a transaction.
    """
    if fix.state != Fix.State.PROPOSED or not fix.changed_fields or not get_check_results(fix).lacks_evidence:
        return
    if job := fix.checking if fix.checking and fix.checking.is_active else start_checks(fix, user):
        wait_for_job(job, EVIDENCE_TIMEOUT_SECONDS)


# No subject: the item lock serializes `start_checks`, and a subject conflict would wait for the job's row under it.
@register_job("check_fix", gettext_noop("Checking a fix"), Queue.PROBES, subject=None)
def check_fix(progress: Progress, fix_id: int) -> None:
    fix = Fix.objects.select_related("item__content").filter(pk=fix_id).first()
    if fix is None:  # its batch or import was deleted
        return
    digest_before, digest_after = _get_bundle_digests(fix)
    if digest_after:
        audit_bundle(Bundle.objects.get(pk=digest_after))
    audit_before = get_latest_audit(digest_before)
    if digest_before and (audit_before is None or audit_before.out_of_date):
        progress.check_ownership()
        audit_bundle(Bundle.objects.get(pk=digest_before))
    _question, *answers = fix.fixed_text
    if not fix.drops and has_checkable_content(*answers):
        progress.check_ownership()
        gather_evidence(*answers)
    if function := _get_applicable_function(fix):
        progress.check_ownership()
        check_draft(function, fix.item, fix.fixed_text.question, fix.fixed_text.reference_answer)
