from collections.abc import Collection, Iterable
from typing import Any

from django.conf import settings as site_settings
from django.db import transaction
from django.db.models import Prefetch, Q
from django.utils.module_loading import import_string
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.batches.access import check_not_archived
from annotator.batches.models import Batch, Member
from annotator.items import lifecycle
from annotator.labelling.models import Vote
from annotator.labelling.settling import SETTLEMENT_SETTINGS, is_resettling_interrupted, resettle_batch
from annotator.labelling.suspects import reorder_suspects
from annotator.taxonomy import SIDE_SETTINGS
from mathvet.accounts.models import User
from mathvet.db.deletion import delete_cascade
from mathvet.errors import ConflictError, UserError
from mathvet.history.models import Topic, record_event
from mathvet.jobs.actions import cancel_jobs, start_job
from mathvet.jobs.models import Job
from mathvet.revisions import Revision, check_revision, compute_revision, describe_differences
from mathvet.web.forms import validate_model

SETTING_FIELDS = [
    field.name for field in Batch._meta.fields if field.editable and field.name not in ("id", "guidelines")
]
BATCH_DELETED = gettext_noop("Deleted a batch")
_named_members = Member.objects.filter(named=True).select_related("user")
NAMED_MEMBERS = Prefetch("members", _named_members, to_attr="named_members")  # saves `get_settings` its query


@transaction.atomic
def create_batch(name: str, *, by: User | None, **settings: Any) -> Batch:
    batch = Batch(name=name, **settings)
    validate_model(batch)
    batch.save()
    record_event(by, Topic.SETTINGS, gettext_noop("Created a batch"), batch=batch, name=name, **settings)
    return batch


def get_settings(batch: Batch) -> dict[str, Any]:
    """Return the values that the revision of a batch's settings covers. `members` are usernames."""
    named_members = getattr(batch, "named_members", None)
    if named_members is None:
        named_members = _named_members.filter(batch=batch)
    members = sorted(member.user.username for member in named_members)
    return {name: getattr(batch, name) for name in SETTING_FIELDS} | {"members": members}


@transaction.atomic
def update_batch(
    batch: Batch,
    *,
    by: User | None,
    members: Collection[User] | None = None,
    revision: Revision | None = None,
    **settings: Any,
) -> Batch:
    """Apply `settings` and `members`. Even if none changed, restart a resettle_batch job that was interrupted."""
    batch = Batch.objects.select_for_update(no_key=True).get(pk=batch.pk)
    if revision is not None:
        _check_settings_revision(batch, revision, settings, members)
    if members is not None:
        set_members(batch, members, by=by)
    changes = {name: value for name, value in settings.items() if getattr(batch, name) != value}
    if changes:
        _apply_changes(batch, changes, by)
    is_interrupted = batch.state != Batch.State.ARCHIVED and is_resettling_interrupted(batch)
    if is_interrupted or (changes.keys() & SETTLEMENT_SETTINGS and batch.votes.exists()):
        start_job(resettle_batch, by=by, batch=batch, batch_id=batch.pk)
    return batch


def _check_settings_revision(
    batch: Batch, revision: Revision, settings: dict[str, Any], members: Collection[User] | None
) -> None:
    if members is not None:
        settings = settings | {"members": sorted(user.username for user in members)}
    current_settings = get_settings(batch)
    if not settings.items() <= current_settings.items():  # a repeated request changes nothing, so it is no conflict
        message = describe_settings_conflict(batch, settings)
        check_revision(revision, compute_revision(current_settings), message, current_settings)


def describe_settings_conflict(batch: Batch, settings: dict[str, Any]) -> str:
    """Return a message with the current value of each of `settings` that `batch` has another value for."""
    sentences = [_("Someone changed this batch's settings meanwhile."), describe_differences(batch, settings)]
    if settings.get("members", members := get_settings(batch)["members"]) != members:
        sentences.append(_("Its members are now: %(names)s.") % {"names": ", ".join(members) or "–"})
    return " ".join(filter(None, sentences))


def _apply_changes(batch: Batch, changes: dict[str, Any], by: User | None) -> None:
    previous = {name: getattr(batch, name) for name in changes}
    for name, value in changes.items():
        setattr(batch, name, value)
    validate_model(batch)
    if changes.keys() & SETTLEMENT_SETTINGS:
        check_not_archived(batch)
    if changes.keys() & SIDE_SETTINGS.keys() and batch.votes.exists():
        # Votes on different sides could never agree.
        raise ConflictError(_("This batch has votes, so what they judge can no longer change."))
    if "raters" in changes:
        _validate_rater_count(batch)
        lifecycle.apply_rater_count(batch)
    batch.save(update_fields=list(changes))
    record_event(
        by, Topic.SETTINGS, gettext_noop("Changed a batch's settings"), batch=batch, **changes, previous=previous
    )
    if "suspects_first" in changes:
        reorder_suspects(batch)


def _validate_rater_count(batch: Batch) -> None:
    if batch.votes.filter(Q(seat__gt=batch.raters) | Q(kind=Vote.Kind.ESCALATION)).exists():
        raise ConflictError(_("Some items already have votes that this number leaves no place for."))


@transaction.atomic
def set_members(batch: Batch, users: Iterable[User], *, by: User | None) -> None:
    selected_users = set(users)
    old_users = {member.user for member in _named_members.filter(batch=batch)}
    if selected_users == old_users:
        return
    Member.objects.bulk_create([Member(batch=batch, user=user) for user in selected_users], ignore_conflicts=True)
    batch.members.exclude(user__in=selected_users).update(named=False)
    batch.members.filter(user__in=selected_users).update(named=True)
    names = sorted(user.username for user in selected_users)
    previous = {"members": sorted(user.username for user in old_users)}
    record_event(
        by, Topic.SETTINGS, gettext_noop("Named a batch's members"), batch=batch, members=names, previous=previous
    )


@transaction.atomic
def delete_batch(batch: Batch, confirmation_name: str, *, by: User | None) -> None:
    if confirmation_name != batch.name:
        raise UserError(_("Type the batch's name, “%(name)s”, to delete it.") % {"name": batch.name})
    record_event(by, Topic.SETTINGS, BATCH_DELETED, batch=batch, name=batch.name, items=batch.size)
    for cleanup_path in site_settings.MATHVET_BEFORE_DELETING_BATCH:
        import_string(cleanup_path)(batch, by)
    cancel_jobs(Job.objects.filter(batch_id=batch.pk))
    delete_cascade(Batch.objects.filter(pk=batch.pk))
    for cleanup_path in site_settings.MATHVET_AFTER_DELETING_BATCH:
        import_string(cleanup_path)()
