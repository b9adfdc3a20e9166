import hashlib
from typing import Any

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.db.models.functions import Lower
from django.utils.translation import gettext_lazy as _

from mathvet.db.frozen import generate_pseudonym
from mathvet.revisions import compute_revision
from mathvet.roles import Role

_RANK_BY_ROLE = {role: rank for rank, role in enumerate(Role.values)}


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class User(AbstractBaseUser):
    username = models.CharField(_("name"), max_length=150, unique=True, validators=[UnicodeUsernameValidator()])
    role = models.CharField(_("role"), max_length=10, choices=Role, default=Role.ANNOTATOR)
    is_active = models.BooleanField(_("active"), default=True)
    # Identifies the user in exports. It is random, so no user data can be derived from it.
    pseudonym = models.CharField(max_length=32, unique=True, default=generate_pseudonym, editable=False)
    simulated = models.BooleanField(default=False, editable=False)

    USERNAME_FIELD = "username"
    objects = BaseUserManager()

    class Meta:
        verbose_name = _("person")
        verbose_name_plural = _("people")
        constraints = [
            models.UniqueConstraint(
                Lower("username"), name="user_name_any_case", violation_error_message=_("That name is taken.")
            )
        ]

    def has_role(self, role: str) -> bool:
        return _RANK_BY_ROLE[self.role] >= _RANK_BY_ROLE[role]

    @property
    def is_reviewer(self) -> bool:
        return self.has_role(Role.REVIEWER)

    @property
    def is_admin(self) -> bool:
        return self.has_role(Role.ADMIN)

    @property
    def revision(self) -> str:
        return compute_revision([self.role, self.is_active])

    # Django's admin requires is_staff, has_perm and has_module_perms.
    is_staff = is_admin

    def has_perm(self, *_: Any) -> bool:
        return self.is_active and self.is_admin

    has_module_perms = has_perm


class Token(models.Model):
    """An API token. Only its digest is stored, so a copy of the database grants nothing."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(_("name"), max_length=80)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)


class Invitation(models.Model):
    """A single-use link that creates an account with `role`, or sets the password of `user`."""

    digest = models.CharField(max_length=64, unique=True)
    role = models.CharField(max_length=10, choices=Role)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    expires_at = models.DateTimeField()
    # The link is valid only while this user is an active admin. None for a link from the command line.
    created_by = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
