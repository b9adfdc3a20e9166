"""Admin and reviewer actions on gold items and on a user's membership of a batch."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext_noop

from annotator.batches.access import check_not_archived
from annotator.batches.models import Batch, Member
from annotator.items import lifecycle
from annotator.items.models import Item
from annotator.labelling.gold import compute_gold_score, is_failing_checks
from annotator.labelling.models import Vote
from annotator.labelling.settling import is_resettling_interrupted, iter_chunks, resettle_batch, resettle_items
from mathvet.accounts.actions import get_user
from mathvet.accounts.models import User
from mathvet.history.models import Topic, record_event
from mathvet.jobs.actions import list_jobs, start_job
from mathvet.jobs.models import Job
from mathvet.jobs.registry import OnConflict, register_job
from mathvet.jobs.runner import Progress
from mathvet.revisions import Revision
from mathvet.roles import Role, check_role


def get_visible_user(viewer: User, user_id: int) -> User:
    """Return the user with `user_id`. Only an admin can get another user: reviewers must not learn who cast a vote."""
    if user_id == viewer.pk:
        return viewer
    check_role(viewer, Role.ADMIN)
    return get_user(user_id)


@transaction.atomic
def set_gold(item: Item, is_gold: bool, *, by: User, revision: Revision | None = None) -> None:
    lifecycle.set_gold(lifecycle.lock_item(item), is_gold, by=by, revision=revision)


@transaction.atomic
def set_paused(batch: Batch, user: User, is_paused: bool, *, by: User) -> None:
    """Pause or resume `user`. Resuming resets a failing score: that of the hidden checks, or of the qualification."""
    check_not_archived(batch)
    member, _created = Member.objects.select_for_update().get_or_create(batch=batch, user=user)
    member.paused = is_paused
    if not is_paused:
        if is_failing_checks(batch, compute_gold_score(batch, user, Vote.Kind.CHECK)):
            member.checks_reset_at = timezone.now()
        if member.qualification == Member.Qualification.FAILED:
            member.qualification, member.qualification_reset_at = Member.Qualification.PENDING, timezone.now()
    member.save()
    summary = gettext_noop("Paused an annotator") if is_paused else gettext_noop("Let an annotator resume")
    record_event(by, Topic.PEOPLE, summary, batch=batch, name=user.username)


@transaction.atomic
def set_votes_aside(batch: Batch, user: User, is_set_aside: bool, *, by: User) -> Job:
    """Exclude the votes of `user` from verdicts and agreement, or include them again. Decisions are unchanged."""
    check_not_archived(batch)
    member, _created = Member.objects.update_or_create(batch=batch, user=user, defaults={"set_aside": is_set_aside})
    summary = (
        gettext_noop("Set a person's votes aside") if is_set_aside else gettext_noop("Brought a person's votes back")
    )
    record_event(by, Topic.VOTE, summary, batch=batch, name=user.username)
    return start_job(recount_votes, by=by, batch=batch, member_id=member.pk)


@register_job(
    "recount_votes", gettext_noop("Recounting votes"), subject="recount:{member_id}", on_conflict=OnConflict.REPLACE
)
def recount_votes(progress: Progress, member_id: int) -> dict[str, int]:
    member, result = Member.objects.select_related("batch").get(pk=member_id), {"recounted": 0}
    progress.set_partial_result_builder(result.copy)
    # Repeat until the query is empty, to include votes that committed after the job started.
    while item_ids := list(_list_votes_to_move(member).filter(batch=member.batch).values_list("item", flat=True)):
        for chunk in iter_chunks(item_ids, progress):
            with transaction.atomic():
                lifecycle.lock_item_ids(chunk)
                # Reload the flag, so that a concurrent undo takes precedence over this job.
                member.refresh_from_db(fields=["set_aside"])
                # A restored vote starts as EXTRA; resettle_items assigns it a seat if one is free.
                kind = Vote.Kind.SET_ASIDE if member.set_aside else Vote.Kind.EXTRA
                _list_votes_to_move(member).filter(item__in=chunk).update(kind=kind, seat=None)
                resettle_items(member.batch, chunk)
            result["recounted"] += len(chunk)
    return result


def _list_votes_to_move(member: Member) -> QuerySet[Vote]:
    """Not filtered by batch: with that filter, SQLite would scan all the user's votes for each chunk of items."""
    kinds = [*Vote.SEATED, Vote.Kind.EXTRA] if member.set_aside else [Vote.Kind.SET_ASIDE]
    return Vote.objects.filter(annotator=member.user_id, kind__in=kinds)


def is_recounting(batch: Batch) -> bool:
    """Whether a job is still applying a change to the batch's votes or rules."""
    return (list_jobs(recount_votes, batch) | list_jobs(resettle_batch, batch)).filter(state__in=Job.ACTIVE).exists()


def is_recount_interrupted(batch: Batch) -> bool:
    """Whether a recount_votes or resettle_batch job was cancelled or failed, and has not been rerun."""
    return is_resettling_interrupted(batch) or any(
        not recount_job.is_active for _member, recount_job in list_unfinished_recounts(batch)
    )


def list_unfinished_recounts(batch: Batch) -> list[tuple[Member, Job]]:
    """Return (member, job) for each member whose latest recount_votes job is active, cancelled or failed."""
    latest_jobs = {
        recount_job.arguments["member_id"]: recount_job for recount_job in list_jobs(recount_votes, batch).reverse()
    }
    unfinished_jobs = {
        member_id: recount_job for member_id, recount_job in latest_jobs.items() if recount_job.state != Job.State.DONE
    }
    return [
        (member, unfinished_jobs[member.pk])
        for member in batch.members.filter(pk__in=unfinished_jobs).select_related("user")
    ]
