import secrets
from datetime import timedelta
from typing import Any

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from mathvet.accounts.models import Invitation, Token, User, hash_secret
from mathvet.errors import ConflictError, ForbiddenError, NotFoundError, UserError
from mathvet.history.models import Topic, record_event
from mathvet.revisions import Revision, check_revision, describe_differences
from mathvet.roles import Role

INVITATION_TTL = timedelta(days=7)


@transaction.atomic
def add_user(name: str, role: str, *, by: User | None = None, password: str | None = None) -> User:
    user = User(username=name, role=role)
    user.set_password(password)
    try:
        user.full_clean()
    except ValidationError as error:
        raise UserError(f"{name}: {error.messages[0]}") from None
    user.save()
    record_event(by, Topic.PEOPLE, gettext_noop("Added a person"), name=user.username, role=role)
    return user


@transaction.atomic
def update_user(
    user: User, *, by: User, role: str | None = None, is_active: bool | None = None, revision: Revision | None = None
) -> User:
    """Set the `role` or `is_active` of `user`. Deactivation keeps the user's votes."""
    admin_ids = {admin.pk for admin in User.objects.select_for_update().filter(role=Role.ADMIN, is_active=True)}
    user.refresh_from_db(from_queryset=User.objects.select_for_update(no_key=True))
    new_values = {"role": role or user.role, "is_active": user.is_active if is_active is None else is_active}
    if differences := describe_differences(user, new_values):
        message = _("Someone changed the account of %(name)s meanwhile.") % {"name": user.username}
        current_values = {"role": user.role, "is_active": user.is_active}
        check_revision(revision, user.revision, f"{message} {differences}", current_values)
    previous = {"role": user.role, "active": user.is_active}
    user.role, user.is_active = role or user.role, bool(new_values["is_active"])
    if admin_ids == {user.pk} and not (user.is_admin and user.is_active):
        raise ConflictError(_("This is the only admin. Make someone else an admin first."))
    if user == by and not user.is_active:
        raise ConflictError(_("You cannot deactivate yourself. Ask another admin."))
    if user.simulated and user.is_active:
        raise ConflictError(_("A simulated account cannot sign in."))
    user.save(update_fields=["role", "is_active"])
    if not user.is_active:
        _revoke_credentials(user)
    if not (user.is_admin and user.is_active):
        Invitation.objects.filter(created_by=user).delete()
    values: dict[str, Any] = {"role": user.role, "active": user.is_active}
    if values != previous:
        record_event(
            by, Topic.PEOPLE, gettext_noop("Changed a person"), name=user.username, **values, previous=previous
        )
    return user


def _revoke_credentials(user: User) -> None:
    """Delete the tokens, sessions and password links of `user`, so that reactivation cannot restore a leaked one."""
    user.tokens.all().delete()
    Invitation.objects.filter(user=user).delete()
    for session in Session.objects.filter(expire_date__gt=timezone.now()):
        if session.get_decoded().get(SESSION_KEY) == str(user.pk):
            session.delete()


@transaction.atomic
def create_invitation(role: str, *, by: User | None, idempotency_key: str | None = None) -> str:
    """Return the URL path of a single-use link that creates an account with `role`.

    A call with the same `idempotency_key` returns the same link.
    """
    path, is_new = _create_link(role, None, by, _generate_secret(idempotency_key))
    if is_new:
        record_event(by, Topic.PEOPLE, gettext_noop("Made an invitation"), role=role)
    return path


@transaction.atomic
def create_password_link(user: User, *, by: User | None) -> str:
    """Return the URL path of a single-use link that sets the password of `user`. Earlier links are revoked."""
    if not user.is_active:
        raise ConflictError(_("This account is deactivated. Activate it first."))
    record_event(by, Topic.PEOPLE, gettext_noop("Made a password link"), name=user.username)
    return _create_link(user.role, user, by, _generate_secret())[0]


def _generate_secret(idempotency_key: str | None = None) -> str:
    """Return 160 bits in hexadecimal: random, or derived from `idempotency_key` and SECRET_KEY."""
    if idempotency_key is None:
        return secrets.token_hex(20)
    return salted_hmac("credential", idempotency_key, algorithm="sha256").hexdigest()[:40]


def _create_link(role: str, user: User | None, by: User | None, secret: str) -> tuple[str, bool]:
    """Return the URL path of the link with `secret`, and whether this call created it."""
    if by:  # The lock orders this with `update_user`, which revokes the links of a former admin.
        admins = User.objects.select_for_update(no_key=True).filter(role=Role.ADMIN, is_active=True)
        if not admins.filter(pk=by.pk).exists():
            raise ForbiddenError(_("Only an active admin can make this link."))
    if user:
        Invitation.objects.filter(user=user).delete()
    values = {"role": role, "user": user, "created_by": by, "expires_at": timezone.now() + INVITATION_TTL}
    _invitation, is_new = Invitation.objects.get_or_create(digest=hash_secret(secret), defaults=values)
    return reverse("join", args=[secret]), is_new


@transaction.atomic
def revoke_invitation(invitation_id: int, *, by: User) -> None:
    invitation = Invitation.objects.filter(pk=invitation_id).first()
    if invitation and invitation.delete()[0]:
        name = invitation.user.username if invitation.user else ""
        record_event(by, Topic.PEOPLE, gettext_noop("Withdrew an invitation"), name=name, role=invitation.role)


def get_invitation(secret: str) -> Invitation:
    valid_invitations = Invitation.objects.filter(expires_at__gt=timezone.now()).exclude(user__is_active=False)
    if invitation := valid_invitations.filter(digest=hash_secret(secret)).first():
        return invitation
    raise _build_invalid_link_error()


@transaction.atomic
def accept_invitation(invitation: Invitation, name: str, password: str) -> User:
    if not Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        raise _build_invalid_link_error()
    if invitation.user is None:
        return add_user(name, invitation.role, password=password)
    set_password(invitation.user, password)
    return invitation.user


def _build_invalid_link_error() -> NotFoundError:
    return NotFoundError(_("This link was already used or has expired. Ask an admin for a new one."))


@transaction.atomic
def set_password(user: User, password: str) -> None:
    user.set_password(password)
    user.save(update_fields=["password"])
    Invitation.objects.filter(user=user).delete()
    record_event(user, Topic.PEOPLE, gettext_noop("Set their password"))


@transaction.atomic
def create_token(user: User, name: str, *, idempotency_key: str | None = None) -> str:
    """Create an API token and return its secret. Only the digest is stored.

    A call with the same `idempotency_key` returns the same token.
    """
    secret = _generate_secret(idempotency_key)
    _token, is_new = Token.objects.get_or_create(user=user, name=name, digest=hash_secret(secret))
    if is_new:
        record_event(user, Topic.PEOPLE, gettext_noop("Made an API token"), name=name)
    return secret


@transaction.atomic
def revoke_token(user: User, token_id: int) -> None:
    token = user.tokens.filter(pk=token_id).first()
    if token is None or not token.delete()[0]:
        raise NotFoundError(_("You have no such token."))
    record_event(user, Topic.PEOPLE, gettext_noop("Revoked an API token"), name=token.name)


def get_user(user_id: int) -> User:
    if user := User.objects.filter(pk=user_id).first():
        return user
    raise NotFoundError(_("There is no such person."))


def list_pending_invitations() -> QuerySet[Invitation]:
    return Invitation.objects.filter(user=None, expires_at__gt=timezone.now()).order_by("id")
