"""Starts the jobs that generate and accept a batch's repairs. Only one of them runs per batch at a time."""

from collections.abc import Sequence

from django.db import transaction
from django.utils.translation import gettext as _

from annotator.batches.access import check_not_archived
from annotator.batches.models import Batch
from mathvet.accounts.models import User
from mathvet.errors import ConflictError, UserError
from mathvet.jobs.actions import create_job, list_jobs, start_job
from mathvet.jobs.models import Job
from review.fixes.repairs.acceptance import accept_repairs, get_selected_offers
from review.fixes.repairs.generation import generate_repairs
from sandbox.verifiers.tasks.models import Task


def get_latest_job(batch: Batch) -> Job | None:
    return (list_jobs(generate_repairs, batch) | list_jobs(accept_repairs, batch)).first()


def check_repairable(batch: Batch) -> None:
    check_not_archived(batch)
    if not Task.objects.filter_by_batch(batch).exists():
        raise UserError(_("The batch “%(name)s” has no tasks to repair.") % {"name": batch.name})


@transaction.atomic
def start_repair(batch: Batch, user: User | None, *, equivalent: bool = False) -> Job:
    """Queue the repair job. If `user` is None, only create it: the calling command runs it."""
    check_repairable(Batch.objects.select_for_update(no_key=True).get(pk=batch.pk))
    return (start_job if user else create_job)(generate_repairs, by=user, batch=batch, accept_equivalent=equivalent)


@transaction.atomic
def start_acceptance(
    batch: Batch, user: User | None, *, through: int, rows: list[int] | None = None, excluded_rows: Sequence[int] = ()
) -> Job:
    """Start the job that accepts the offers up to the id `through`, in `rows` and not in `excluded_rows`."""
    if rows == []:
        raise UserError(_("Select at least one repair."))
    check_repairable(Batch.objects.select_for_update(no_key=True).get(pk=batch.pk))
    if not get_selected_offers(batch, through, rows, excluded_rows).exists():
        raise ConflictError(_("These repairs are no longer on offer. Look at the batch's repairs again."))
    return (start_job if user else create_job)(
        accept_repairs, by=user, batch=batch, max_repair_id=through, rows=rows, excluded_rows=list(excluded_rows)
    )
