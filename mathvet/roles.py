"""The user roles, and the check that views and actions apply to them."""

from typing import TYPE_CHECKING

from django.db import models
from django.utils.translation import gettext_lazy as _

from mathvet.errors import ForbiddenError

if TYPE_CHECKING:
    from mathvet.accounts.models import User


class Role(models.TextChoices):
    """Each role includes the permissions of the roles listed before it."""

    ANNOTATOR = "annotator", _("Annotator")
    REVIEWER = "reviewer", _("Reviewer")
    ADMIN = "admin", _("Admin")


def check_role(user: User, role: Role) -> None:
    if not user.has_role(role):
        raise ForbiddenError(_("This needs the role “%(role)s”. Ask an admin for it.") % {"role": role.label})
